"""NetBox export: the objects that a design calls for, those that NetBox has, and the writes that reconcile them."""
