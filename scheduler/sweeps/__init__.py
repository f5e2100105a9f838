"""The values that a step varies: ranges, frames, and how they combine. It knows no Django."""
