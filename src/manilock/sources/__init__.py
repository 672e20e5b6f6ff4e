"""Where files come from: a URL, the Hugging Face Hub, Zenodo, S3 or git."""
