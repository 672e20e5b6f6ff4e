"""The Markdown and HTML reports of a comparison."""
