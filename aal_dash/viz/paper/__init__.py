"""Figures for print, drawn by Matplotlib from the frames that the screen draws."""
