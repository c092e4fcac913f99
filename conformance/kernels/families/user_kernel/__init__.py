"""Any kernel, given as the host function that launches it and a description of its tensors."""
