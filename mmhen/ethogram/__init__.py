"""What a bird does, from about a second of her video. Nothing here needs torch."""
