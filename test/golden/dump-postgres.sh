#!/usr/bin/env bash
# Prints a PostgreSQL store as SQL that loads into any schema: dump-postgres.sh URL > format-N/postgres.sql
pg_dump "$1" --table 'public.belay_*' --no-owner --no-privileges --rows-per-insert 1000 |
  sed -E '/^(--|SET |SELECT pg_catalog.set_config|\\|$)/d; s/public\.belay_/belay_/g'
