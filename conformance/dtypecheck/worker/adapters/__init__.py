"""Each runtime has one file here, which defines a class called `RuntimeAdapter`."""
