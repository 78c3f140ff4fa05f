"""The explorer's views, as Bokeh figures that are updated in place.

They are plain Bokeh: through HoloViews, three small charts took nearly all of a round's redraw.
"""
