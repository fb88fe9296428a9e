"""One file per runtime. Each defines a class called `Runtime`."""
