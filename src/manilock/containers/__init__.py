"""How files are packed: loose in a folder, in an archive, in Parquet shards or in a bag."""
