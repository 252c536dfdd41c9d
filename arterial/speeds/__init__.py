"""What is counted from trips: speeds on links, and rides between cells."""
