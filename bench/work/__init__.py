"""The unit of work: the missing maps and scores of one model and a few images."""
