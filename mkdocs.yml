site_name: mmhen
site_description: From footage of hens to numbers that a poultry scientist can publish.
strict: true
# The built site then also opens straight from a folder.
use_directory_urls: false
hooks: [tools/maintenance/site_hooks.py]
watch: [README.md, CHANGELOG.md, configs]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # Otherwise the fonts are loaded from Google.
  font: false
  palette: {primary: teal, accent: teal}
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Home: README.md
  - docs/install.md
  - Tutorials:
      - A behaviour trial: docs/tutorial_behaviour.md
      - Caged hens in infrared: docs/tutorial_cages.md
      - The papers' tables: docs/tutorial_papers.md
  - Reference:
      - docs/inputs.md
      - docs/formats.md
      - docs/commands.md
      - docs/python.md
      - docs/glossary.md
      - CHANGELOG.md
  - Methods:
      - docs/methods_models.md
      - docs/methods_measures.md
      - docs/validation.md
      - configs/caged_ir/README.md
      - configs/preening/README.md
  - For programmers:
      - docs/engineering.md
      - docs/architecture.md
      - docs/contributing.md
