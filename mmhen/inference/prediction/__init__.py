"""What `mmhen predict` needs beside the detection loop: its options, its folder and its saved work."""
