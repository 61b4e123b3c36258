"""Reading predictions that were made elsewhere: from files, folders, DataFrames and other sweeps."""
