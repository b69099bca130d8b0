"""One module for each page. It turns a result into the values, tables and charts of the template
that has its name in templates/pages/.
"""
