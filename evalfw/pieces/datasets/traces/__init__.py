"""An app's live traces as a dataset. A plugin fetches them from its service, and all else is done here."""
