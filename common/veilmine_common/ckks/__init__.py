"""What both parties know of blind mining's encrypted product. docs/blind.md explains it.

`parameters` fixes the encryption and plans a round, `codec` frames the round's messages, and
`scheme` turns SEAL's objects into bytes and back.
"""
