"""One reader for each kind of file. `importing` leads: `archives` unpacks, and each file is read by its content."""
