-- For generating tables, in DuckDB's SQL. A value depends only on a number and a salt, so every run writes the same rows.
CREATE MACRO uniform(n, salt, size) AS (hash(n::BIGINT * 1000 + salt) % size::UBIGINT)::BIGINT;
CREATE MACRO chance(n, salt, percent) AS uniform(n, salt, 100) < percent;
-- The first hundredth of the values is drawn a third of the time.
CREATE MACRO popular(n, salt, size) AS floor(pow(uniform(n, salt, 1000000007) / 1000000007, 4) * size)::BIGINT;
CREATE MACRO one_of(n, salt, choices) AS choices[1 + uniform(n, salt, len(choices))];
CREATE MACRO mostly(n, salt, choices) AS choices[1 + popular(n, salt, len(choices))];
CREATE MACRO word(n, salt) AS one_of(n, salt, ['amber', 'basket', 'bicycle', 'blue', 'cable', 'camera', 'chair',
    'cheap', 'coffee', 'cotton', 'desk', 'garden', 'gift', 'glass', 'guide', 'jacket', 'kettle', 'kitchen', 'lamp',
    'leather', 'linen', 'mirror', 'oak', 'outdoor', 'pillow', 'recipe', 'repair', 'review', 'shelf', 'shoes', 'steel',
    'summer', 'tent', 'travel', 'watch', 'winter', 'wool', 'café', 'größe', 'зонт']);
CREATE MACRO money(cents) AS (cents::DECIMAL(9, 0) * 0.01)::DECIMAL(9, 2);
CREATE MACRO scaled(size) AS ceil(size * getvariable('scale'))::BIGINT;
-- The numbers of the rows that belong in the file that is being written.
CREATE MACRO this_file(size) AS TABLE SELECT n FROM range(
    scaled(size) * getvariable('file') // getvariable('files'),
    scaled(size) * (getvariable('file') + 1) // getvariable('files')) t(n);
