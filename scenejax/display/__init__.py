"""Pictures and plots of plain arrays, for notebooks and pages. Importing `plots` loads Matplotlib."""
