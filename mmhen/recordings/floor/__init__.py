"""The floor of a pen: its measured points, and the way from pixels to metres."""
