"""HIP source in; code objects, their resources and diagnostics out."""
