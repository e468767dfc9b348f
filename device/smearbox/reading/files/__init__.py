"""Find picture and video files, and decode them into frames."""
