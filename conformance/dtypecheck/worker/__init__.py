"""This package runs in a worker process.

It needs Python 3.8, numpy and its runtime. The host sends this source over the stream and loads it under
another name, so it imports its own modules relatively and nothing else of dtypecheck.
"""
