"""The local web page for outlining, training and reviewing."""
