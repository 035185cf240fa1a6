"""What joins VINES and VECNA."""
