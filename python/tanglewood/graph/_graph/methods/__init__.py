"""The methods of `DGLGraph`: a mixin for each job. Each builds on `GraphBase` alone."""
