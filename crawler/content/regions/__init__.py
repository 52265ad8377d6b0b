"""Tells a page's content from its menus and advertisements, without changing its tree."""
