site_name: lackfit
site_description: Fit GLMs and GLMMs, and learn from their residuals what to try next.
# With plain file names and no highlighter, the built site can be read from a folder, offline. Only search needs a server.
use_directory_urls: false
theme:
  name: mkdocs
  highlightjs: false
hooks: [docs/hooks.py]

exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Learn:
      - Tutorial: tutorial.md
      - Which residual?: residuals.md
      - Gallery of faults: gallery.md
      - For R users: r-users.md
  - Library:
      - Fitting: fitting.md
      - Formulas: formulas.md
      - Checks: checks.md
      - The report: report.md
      - Suggested models: suggestions.md
      - Plots: plots.md
      - Comparisons and intervals: comparing.md
      - Models from elsewhere: adapters.md
      - Data sets: datasets.md
  - Command:
      - The command: command.md
      - Files: files.md
  - Background:
      - Methods: methods.md
      - Calibration: calibration.md
      - Robustness: robustness.md
      - Speed: speed.md
      - Limits: limits.md
      - Architecture: architecture.md
