"""Teaching a captioner from images that have no captions."""
