"""How files are stored: loose in a folder, in an archive, in Parquet shards or in a BagIt bag."""
