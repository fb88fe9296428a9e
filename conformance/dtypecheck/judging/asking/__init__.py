"""Puts a case to a backend, with the further questions that a refusal or a failure raises."""
