"""The Gradio page: live, photo and video views."""
