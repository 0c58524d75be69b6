"""`python -m fewphoton`, for where the command is not on the path."""

from fewphoton.cli import main

main()
