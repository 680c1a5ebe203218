"""L2GP: genetic programming in two layers, logic over arithmetic and over categories."""
