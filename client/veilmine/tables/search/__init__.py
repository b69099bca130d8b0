"""Finding the classes that lose least. Arrays in, a class for each row out."""
