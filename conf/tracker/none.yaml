# results stay on this machine (the default)
