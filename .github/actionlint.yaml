paths:
  .github/workflows/conformance.yml:
    ignore:
      # GitHub has had these since April 2026. actionlint 1.7.12 does not know them.
      - 'property "workflow_(repository|sha)" is not defined'
