import os

# No test may write to the user's cache of cases. Those of the cache turn it on, in a folder of their own.
os.environ["DTYPECHECK_NO_CACHE"] = "1"
