"""Zero-shot answers about pictures, by matching them to descriptions."""
