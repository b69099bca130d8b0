"""`veilmine app`: a local web app for the shop owner, over the public API.

The server holds all the state and renders each screen, so a reload loses nothing. Read in order:

    server.py       starting and stopping, on loopback
    gate.py         the one check that every request passes
    routes.py       the frame, screens, actions, uploads and downloads
    session.py      what the owner has brought and chosen
    kept_files.py   the invite and the GROUP file, which outlast the app
    jobs.py         long work in threads, with progress and cancelling
    screens/        a module for each step, whose words are in templates/app/
    wording.py      the library's messages in an owner's words
    assets/app.js   the browser's side, which knows nothing of any one screen

Cards, figures, tables and graphs are those of `veilmine.report`.
"""
