"""The methods of `DGLGraph`, a class for each job. Each class builds on the one before."""
