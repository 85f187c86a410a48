-- A history has one view for each variant: a model, with tools offered or without.
ALTER TABLE views RENAME COLUMN lane TO variant;
