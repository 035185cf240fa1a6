"""The declared tables, one module for each area. A test holds them equal to what the migrations build."""
