# Read by Zensical, through `make site`.
site_name: sparseshield
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder, without a server

theme:
  font: false # else every reader's browser would fetch fonts from another site
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # the same anchors as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            docstring_section_style: list
            members_order: source
            filters: ["!^_"]

nav:
  - Start:
      - index.md
      - concepts.md
      - responsible-use.md
  - For trust and safety teams:
      - tutorials/forum.md
      - service.md
      - sources.md
      - moderation.md
      - dashboard.md
      - forecast.md
      - ledger.md
      - operations.md
      - bluesky.md
      - scoring-api.md
  - For social scientists:
      - tutorials/social-science.md
      - archives.md
      - decisions.md
      - backtest.md
      - prevalence.md
      - users.md
      - user-risk.md
      - publishing.md
  - For network scientists:
      - tutorials/notebook.md
      - graphs.md
      - probabilities.md
      - immunization.md
      - simulation.md
      - comparing.md
      - paper.md
  - Detecting harmful posts:
      - detection.md
      - detector-training.md
      - model-card.md
  - Reference:
      - reference.md
      - commands.md
      - python.md
      - events.md
      - tables.md
      - speed.md
      - scaling.md
      - development.md
      - changelog.md
