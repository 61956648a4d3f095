"""Starting a training from pretrained weights. `mmhen.models.weights` finds and reads them."""
