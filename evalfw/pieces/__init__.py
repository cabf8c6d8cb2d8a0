"""The built-in datasets, targets, judges and models. They register as any plugin does."""
