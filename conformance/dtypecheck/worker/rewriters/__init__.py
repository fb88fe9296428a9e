"""These are the rewriters that have a name. Each is a module such as a user would write.

A repro script gets the text of `rewrite`, so that function may use nothing of its module but imports.
"""
