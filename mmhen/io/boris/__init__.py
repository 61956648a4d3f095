"""The files of BORIS, the program in which people score behaviour."""
