"""nDCG and its kin, by people's grades of documents or by a judge's."""
