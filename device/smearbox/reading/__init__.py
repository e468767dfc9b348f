"""Many frames: picture and video files, the film already covered, and what each frame adds."""
