# Every function, by topic. `python -m functions` makes docs/functions.md of this, and test_functions.py runs it.
#
# names:     The example calls the first, and gives the same result with each of the others.
# example:   An expression, or a whole query. Those of the aggregates and window functions are over the table `t`.
# result:    What the engine that the function comes from gives, as `spelled` writes it. It is never our own output.
# extension: The one that the entry needs.

Conditions and types:
  - names: [coalesce]
    gives: The first argument that is not NULL.
    example: coalesce(NULL, 2, 3)
    result: '2'
  - names: [ifnull, nvl]
    gives: The first argument, or the second if the first is NULL.
    example: ifnull(NULL, 2)
    result: '2'
  - names: [nvl2]
    gives: The second argument if the first is not NULL, and otherwise the third.
    example: nvl2(1, 'set', 'unset')
    result: set
  - names: [if, iff]
    gives: The second argument if the condition holds, and otherwise the third or NULL.
    example: if(1 > 2, 'yes', 'no')
    result: 'no'
  - names: [nullif]
    gives: NULL if the two are equal, and otherwise the first.
    example: nullif(1, 1)
    result: 'NULL'
  - names: [nullifzero]
    gives: The number, with NULL in place of zero.
    example: nullifzero(0)
    result: 'NULL'
  - names: [zeroifnull]
    gives: The number, with zero in place of NULL.
    example: zeroifnull(NULL)
    result: '0'
  - names: [isnull]
    gives: Whether the value is NULL.
    example: isnull(NULL)
    result: 'true'
  - names: [isnotnull]
    gives: Whether the value is other than NULL.
    example: isnotnull(1)
    result: 'true'
  - names: [equal_null]
    gives: Whether two values are equal or both NULL.
    example: equal_null(NULL, NULL)
    result: 'true'
  - names: [greatest]
    gives: The largest argument that is not NULL.
    example: greatest(1, NULL, 3)
    result: '3'
  - names: [least]
    gives: The smallest argument that is not NULL.
    example: least(1, NULL, 3)
    result: '1'
  - names: [try]
    gives: The expression, with NULL where a cast or a division in it fails.
    example: try(CAST('x' AS INT))
    result: 'NULL'
  - names: [string]
    gives: The value as text.
    example: string(12)
    result: '12'
  - names: [int]
    gives: The value as a 32-bit integer.
    example: int('12')
    result: '12'
  - names: [bigint]
    gives: The value as a 64-bit integer.
    example: bigint('5000000000')
    result: '5000000000'
  - names: [double]
    gives: The value as a floating-point number.
    example: double('1.5')
    result: '1.5'
  - names: [typeof]
    gives: The SQL name of the value's type.
    example: typeof('a')
    result: VARCHAR
  - names: [arrow_typeof]
    gives: The Arrow name of the value's type.
    example: arrow_typeof(true)
    result: Boolean
  - names: [arrow_cast]
    gives: The value cast to an Arrow type.
    example: arrow_cast('12', 'Int8')
    result: '12'
  - names: [arrow_try_cast]
    gives: The value cast to an Arrow type, or NULL if it does not fit.
    example: arrow_try_cast('x', 'Int8')
    result: 'NULL'
  - names: [cast_to_type]
    gives: The first argument cast to the type of the second.
    example: cast_to_type('12', 0) + 1
    result: '13'
  - names: [try_cast_to_type]
    gives: The first argument cast to the type of the second, or NULL if it does not fit.
    example: try_cast_to_type('x', 0)
    result: 'NULL'
  - names: [spark_cast]
    gives: A number of seconds since 1970 cast to a timestamp by Spark's rules.
    example: spark_cast(86400, 'timestamp')
    result: '1970-01-02 00:00:00'
  - names: [arrow_field]
    gives: A struct that describes the value's Arrow field.
    example: arrow_field(true)['data_type']
    result: Boolean
  - names: [with_metadata]
    gives: The value, with keys and values added to its field's metadata.
    example: with_metadata(5, 'unit', 'ms')
    result: '5'
  - names: [arrow_metadata]
    gives: The metadata of the value's field, or one key of it.
    example: SELECT arrow_metadata(with_metadata(points, 'unit', 'ms'), 'unit') FROM t LIMIT 1
    result: ms
  - names: [num_nulls]
    gives: How many of the arguments are NULL.
    example: num_nulls(1, NULL, NULL)
    result: '2'
  - names: [float]
    gives: The value as a `REAL`.
    example: float('1.5')
    result: '1.5'
  - names: [boolean]
    gives: The value as a `BOOLEAN`.
    example: boolean('true')
    result: 'true'
  - names: [timestamp]
    gives: The value as a `TIMESTAMP`.
    example: timestamp('2024-03-01 10:00:00')
    result: '2024-03-01 10:00:00'

Numbers:
  - names: [abs]
    gives: The number without its sign.
    example: abs(-3)
    result: '3'
  - names: [negative]
    gives: The number with the opposite sign.
    example: negative(3)
    result: '-3'
  - names: [sign, signum]
    gives: -1, 0 or 1, by the number's sign.
    example: sign(-7)
    result: '-1'
  - names: [ceil, ceiling]
    gives: The number rounded up.
    example: ceil(-1.5)
    result: '-1'
  - names: [floor]
    gives: The number rounded down.
    example: floor(-1.5)
    result: '-2'
  - names: [round]
    gives: The number rounded to some decimal places, with halves away from zero.
    example: round(1.25, 1)
    result: '1.3'
  - names: [rint]
    gives: The nearest whole number, with halves going to the even one.
    example: rint(CAST(2.5 AS DOUBLE))
    result: '2'
  - names: [trunc, truncate]
    gives: The number cut toward zero at some decimal places.
    example: trunc(-1.78, 1)
    result: '-1.7'
  - names: [mod]
    gives: The remainder, with the sign of the dividend.
    example: mod(-7, 3)
    result: '-1'
  - names: [pmod]
    gives: The remainder, which is not negative for a positive divisor.
    example: pmod(-7, 3)
    result: '2'
  - names: [div]
    gives: The quotient without its fraction.
    example: div(-7, 2)
    result: '-3'
  - names: [try_divide, safe_divide]
    gives: The quotient, or NULL if the divisor is zero.
    example: try_divide(1, 0)
    result: 'NULL'
  - names: [gcd]
    gives: The greatest common divisor.
    example: gcd(12, 18)
    result: '6'
  - names: [lcm]
    gives: The least common multiple.
    example: lcm(4, 6)
    result: '12'
  - names: [factorial]
    gives: The product of the integers from 1 to the number.
    example: factorial(5)
    result: '120'
  - names: [power, pow]
    gives: The first number raised to the second.
    example: power(2, 10)
    result: '1024'
  - names: [sqrt]
    gives: The square root.
    example: sqrt(16)
    result: '4'
  - names: [cbrt]
    gives: The cube root.
    example: cbrt(-27)
    result: '-3'
  - names: [hypot]
    gives: The square root of the sum of two squares.
    example: hypot(3, 4)
    result: '5'
  - names: [exp]
    gives: Euler's number raised to the argument.
    example: exp(1)
    result: '2.718281828'
  - names: [expm1]
    gives: One less than `exp`, precise near zero.
    example: expm1(1)
    result: '1.718281828'
  - names: [ln]
    gives: The natural logarithm.
    example: ln(2)
    result: '0.6931471806'
  - names: [log1p]
    gives: The natural logarithm of one more than the number.
    example: log1p(1)
    result: '0.6931471806'
  - names: [log]
    gives: The logarithm to base 10, or to a base that is given first.
    example: log(100)
    result: '2'
  - names: [log10]
    gives: The logarithm to base 10.
    example: log10(1000)
    result: '3'
  - names: [log2]
    gives: The logarithm to base 2.
    example: log2(8)
    result: '3'
  - names: [e]
    gives: Euler's number.
    example: e()
    result: '2.718281828'
  - names: [pi]
    gives: The number π.
    example: pi()
    result: '3.141592654'
  - names: [degrees]
    gives: An angle in radians turned into degrees.
    example: degrees(pi())
    result: '180'
  - names: [radians]
    gives: An angle in degrees turned into radians.
    example: radians(180)
    result: '3.141592654'
  - names: [sin]
    gives: The sine.
    example: sin(pi() / 6)
    result: '0.5'
  - names: [cos]
    gives: The cosine.
    example: cos(pi() / 3)
    result: '0.5'
  - names: [tan]
    gives: The tangent.
    example: tan(pi() / 4)
    result: '1'
  - names: [cot]
    gives: The cotangent.
    example: cot(pi() / 4)
    result: '1'
  - names: [sec]
    gives: The secant.
    example: sec(pi() / 3)
    result: '2'
  - names: [csc]
    gives: The cosecant.
    example: csc(pi() / 6)
    result: '2'
  - names: [asin]
    gives: The inverse sine.
    example: asin(1)
    result: '1.570796327'
  - names: [acos]
    gives: The inverse cosine.
    example: acos(-1)
    result: '3.141592654'
  - names: [atan]
    gives: The inverse tangent.
    example: atan(1)
    result: '0.7853981634'
  - names: [atan2]
    gives: The angle of a point, given its y and then its x.
    example: atan2(1, 0)
    result: '1.570796327'
  - names: [sinh]
    gives: The hyperbolic sine.
    example: sinh(ln(2))
    result: '0.75'
  - names: [cosh]
    gives: The hyperbolic cosine.
    example: cosh(ln(2))
    result: '1.25'
  - names: [tanh]
    gives: The hyperbolic tangent.
    example: tanh(ln(2))
    result: '0.6'
  - names: [asinh]
    gives: The inverse hyperbolic sine.
    example: asinh(0.75)
    result: '0.6931471806'
  - names: [acosh]
    gives: The inverse hyperbolic cosine.
    example: acosh(1.25)
    result: '0.6931471806'
  - names: [atanh]
    gives: The inverse hyperbolic tangent.
    example: atanh(0.6)
    result: '0.6931471806'
  - names: [nan]
    gives: The floating-point value that is not a number.
    example: nan()
    result: nan
  - names: [infinity]
    gives: Positive infinity.
    example: infinity()
    result: inf
  - names: [isnan, is_nan]
    gives: Whether the value is NaN.
    example: isnan(CAST('NaN' AS DOUBLE))
    result: 'true'
  - names: [isfinite, is_finite]
    gives: Whether the number is neither infinite nor NaN.
    example: isfinite(CAST('NaN' AS DOUBLE))
    result: 'false'
  - names: [isinf, is_infinite]
    gives: Whether the number is infinite.
    example: isinf(CAST('-Infinity' AS DOUBLE))
    result: 'true'
  - names: [iszero]
    gives: Whether the number is zero.
    example: iszero(0.0)
    result: 'true'
  - names: [nanvl]
    gives: The first number, or the second if the first is NaN.
    example: nanvl(CAST('NaN' AS DOUBLE), 1)
    result: '1'
  - names: [random, rand]
    gives: A random number from 0 up to 1.
    example: random() < 1
    result: 'true'
  - names: [width_bucket]
    gives: Which of some equal buckets between two bounds holds the number.
    example: width_bucket(5.5, 0.0, 10.0, 5)
    result: '3'
  - names: [bround, round_even]
    gives: The number rounded to so many places, with a half going to the even digit.
    example: bround(2.5, 0)
    result: '2'
  - names: [to_base]
    gives: The digits of an integer in a base.
    example: to_base(5, 2)
    result: '101'
  - names: [from_base]
    gives: The integer that has these digits in a base.
    example: from_base('ff', 16)
    result: '255'
  - names: [conv]
    gives: The digits of one base in another.
    example: conv('255', 10, 16)
    result: FF
  - names: [try_to_number]
    gives: The number in a text with separators and a dollar sign, or NULL.
    example: try_to_number('$1,234.5', '$9,999.9')
    result: '1234.5'

Bits:
  - names: [bitwise_and]
    gives: The bits that both integers have.
    example: bitwise_and(12, 10)
    result: '8'
  - names: [bitwise_or]
    gives: The bits that either integer has.
    example: bitwise_or(12, 10)
    result: '14'
  - names: [xor, bitwise_xor]
    gives: The bits that only one of two integers has.
    example: xor(12, 10)
    result: '6'
  - names: [bitwise_not]
    gives: The integer with every bit flipped.
    example: bitwise_not(5)
    result: '-6'
  - names: [bit_count]
    gives: The number of bits that are set.
    example: bit_count(7)
    result: '3'
  - names: [bit_get, getbit]
    gives: One bit, counted from 0 at the lowest.
    example: bit_get(4, 2)
    result: '1'
  - names: [shiftleft]
    gives: The integer shifted left.
    example: shiftleft(1, 3)
    result: '8'
  - names: [shiftright]
    gives: The integer shifted right, keeping its sign.
    example: shiftright(-8, 1)
    result: '-4'
  - names: [shiftrightunsigned]
    gives: The integer shifted right, filled with zeros.
    example: shiftrightunsigned(CAST(-8 AS INT), 28)
    result: '15'
  - names: [bin]
    gives: The integer's binary digits.
    example: bin(5)
    result: '101'
  - names: [bitmap_bucket_number]
    gives: Which bitmap of 32,768 bits an integer falls in.
    example: bitmap_bucket_number(32769)
    result: '2'
  - names: [bitmap_bit_position]
    gives: The integer's position within its bitmap.
    example: bitmap_bit_position(32769)
    result: '0'
  - names: [bitmap_count]
    gives: The number of set bits in some bytes.
    example: bitmap_count(from_hex('ff01'))
    result: '9'

Text:
  - names: [length, len, char_length, character_length]
    gives: The number of characters.
    example: length('héllo')
    result: '5'
  - names: [octet_length, strlen]
    gives: The number of bytes.
    example: octet_length('héllo')
    result: '6'
  - names: [bit_length]
    gives: The number of bits.
    example: bit_length('ab')
    result: '16'
  - names: [lower, lcase]
    gives: The text in lower case.
    example: lower('AbC')
    result: abc
  - names: [upper, ucase]
    gives: The text in upper case.
    example: upper('AbC')
    result: ABC
  - names: [initcap]
    gives: The text with a capital at the start of each word.
    example: initcap('hello wORLD')
    result: Hello World
  - names: [ascii, unicode, ord, codepoint]
    gives: The code point of the first character.
    example: ascii('A')
    result: '65'
  - names: [chr]
    gives: The character that has a code point.
    example: chr(233)
    result: é
  - names: [char]
    gives: The character whose code is the number modulo 256.
    example: char(321)
    result: A
  - names: [concat]
    gives: The arguments joined, without those that are NULL.
    example: concat('a', NULL, 'b')
    result: ab
  - names: [concat_ws]
    gives: The arguments, or a list's items, joined by a separator.
    example: concat_ws('-', 'a', NULL, 'b')
    result: a-b
  - names: [repeat]
    gives: The text several times over.
    example: repeat('ab', 3)
    result: ababab
  - names: [space]
    gives: A number of spaces.
    example: '''a'' || space(CAST(1 AS INT)) || ''b'''
    result: a b
  - names: [reverse]
    gives: The text or the list backwards.
    example: reverse('abc')
    result: cba
  - names: [left]
    gives: The first characters.
    example: left('hello', 2)
    result: he
  - names: [right]
    gives: The last characters.
    example: right('hello', 2)
    result: lo
  - names: [substr, substring]
    gives: The characters from a position, up to an optional length.
    example: substr('hello', 2, 3)
    result: ell
  - names: [substring_index, substr_index]
    gives: The text before the nth separator.
    example: substring_index('a.b.c', '.', 2)
    result: a.b
  - names: [overlay]
    gives: The text with a stretch of it replaced.
    example: overlay('hello' PLACING 'ipp' FROM 2 FOR 3)
    result: hippo
  - names: [replace]
    gives: The text with each occurrence of a part replaced, or removed if there is no replacement.
    example: replace('banana', 'an', 'o')
    result: booa
  - names: [translate]
    gives: The text with some characters swapped for others.
    example: translate('banana', 'an', 'ol')
    result: bololo
  - names: [trim, btrim]
    gives: The text without spaces, or other given characters, at its ends.
    example: trim('  a  ')
    result: a
  - names: [ltrim]
    gives: The text without spaces, or other given characters, at its start.
    example: ltrim('xxax', 'x')
    result: ax
  - names: [rtrim]
    gives: The text without spaces, or other given characters, at its end.
    example: rtrim('xaxx', 'x')
    result: xa
  - names: [lpad]
    gives: The text filled on the left to a length.
    example: lpad('7', 3, '0')
    result: '007'
  - names: [rpad]
    gives: The text filled on the right to a length.
    example: rpad('7', 3, '0')
    result: '700'
  - names: [strpos, instr]
    gives: The position of a part in the text, or 0.
    example: strpos('banana', 'n')
    result: '3'
  - names: [position]
    gives: The position of a part in the text, or 0, in standard syntax.
    example: position('n' IN 'banana')
    result: '3'
  - names: [locate]
    gives: The position of a part, which comes first, from an optional start.
    example: locate('n', 'banana', 4)
    result: '5'
  - names: [contains]
    gives: Whether the text has a part, or the list an item.
    example: contains('banana', 'nan')
    result: 'true'
  - names: [starts_with, startswith, prefix]
    gives: Whether the text begins with a part.
    example: starts_with('banana', 'ba')
    result: 'true'
  - names: [ends_with, endswith, suffix]
    gives: Whether the text ends with a part.
    example: ends_with('banana', 'ba')
    result: 'false'
  - names: [like]
    gives: Whether the text fits a `LIKE` pattern.
    example: like('banana', 'b%a')
    result: 'true'
  - names: [ilike]
    gives: Whether the text fits a `LIKE` pattern in any case.
    example: ilike('Banana', 'b%A')
    result: 'true'
  - names: [find_in_set]
    gives: The position of a word among words that commas separate.
    example: find_in_set('b', 'a,b,c')
    result: '2'
  - names: [elt]
    gives: The nth of the arguments that follow.
    example: elt(2, 'a', 'b')
    result: b
  - names: [split, string_split, str_split]
    gives: The pieces between the occurrences of a separator.
    example: split('a.b.c', '.')
    result: '[a, b, c]'
  - names: [string_to_array, string_to_list]
    gives: The pieces between separators, with NULL for those that equal a third argument.
    example: string_to_array('a,-,c', ',', '-')
    result: '[a, NULL, c]'
  - names: [split_part]
    gives: The nth piece between separators, or empty text if there is none.
    example: split_part('a,b,c', ',', 2)
    result: b
  - names: [jaro_winkler_similarity]
    gives: How alike two texts are, from 0 to 1.
    example: "round(jaro_winkler_similarity('martha', 'marhta'), 3)"
    result: "0.961"
  - names: [to_number]
    gives: The number in text that may have commas, spaces and a dollar sign.
    example: "to_number('$1,234.5', 'L9,999.9')"
    result: "1234.5"
  - names: [levenshtein, levenshtein_distance, editdist3]
    gives: The number of edits that turn one text into the other.
    example: levenshtein('flaw', 'lawn')
    result: '2'
  - names: [soundex]
    gives: A code for how an English name sounds.
    example: soundex('Robert')
    result: R163
  - names: [luhn_check]
    gives: Whether digits pass the Luhn checksum.
    example: luhn_check('18')
    result: 'true'
  - names: [format]
    gives: The values put into a pattern that has `%s` or `{}` for them.
    example: format('{} has {}', 'Ann', 3)
    result: Ann has 3
  - names: [printf, format_string]
    gives: The values put into a pattern that has `%` codes.
    example: printf('%s-%03d', 'a', 7)
    result: a-007
  - names: [format_number]
    gives: The number with commas between thousands and fixed decimal places.
    example: format_number(1234567.891, 2)
    result: 1,234,567.89
  - names: [quote_literal]
    gives: The value as an SQL text constant.
    example: quote_literal('it''s')
    result: '''it''''s'''
  - names: [quote]
    gives: The text in single quotes, with a backslash before each one within it.
    example: quote('it''s')
    result: '''it\''s'''
  - names: [uuid, gen_random_uuid]
    gives: A random UUID as text.
    example: length(CAST(uuid() AS TEXT))
    result: '36'
  - names: [damerau_levenshtein]
    gives: The number of edits between two texts, where swapping two neighbors is one.
    example: damerau_levenshtein('abcd', 'acbd')
    result: '1'
  - names: [hamming, hamming_distance]
    gives: The number of positions at which two texts of one length differ.
    example: hamming('abc', 'abd')
    result: '1'
  - names: [jaro_similarity]
    gives: The Jaro similarity of two texts, from 0 to 1.
    example: jaro_similarity('martha', 'marhta')
    result: '0.9444444444'
  - names: [normalize, nfc_normalize]
    gives: The text in Unicode's form NFC. `normalize` takes another form as its second argument.
    example: length(normalize('e' || chr(769)))
    result: '1'
  - names: [strip_accents, unaccent]
    gives: The text without accents.
    example: strip_accents('Zoé')
    result: Zoe

Regular expressions:
  - names: [regexp_like, regexp_matches, regexp, rlike]
    gives: Whether a pattern matches somewhere in the text.
    example: regexp_like('a12', '[0-9]+')
    result: 'true'
  - names: [regexp_full_match]
    gives: Whether a pattern matches the whole text.
    example: regexp_full_match('a12', '[0-9]+')
    result: 'false'
  - names: [regexp_count]
    gives: The number of matches.
    example: regexp_count('a1b22', '[0-9]+')
    result: '2'
  - names: [regexp_instr]
    gives: The position of the first match, or 0.
    example: regexp_instr('ab12', '[0-9]+')
    result: '3'
  - names: [regexp_match]
    gives: The groups of the first match, as a list.
    example: regexp_match('a12', '([a-z])([0-9]+)')
    result: '[a, 12]'
  - names: [regexp_extract]
    gives: The first match or one of its groups, or empty text if there is none.
    example: regexp_extract('a12', '([a-z])[0-9]+')
    result: a12
  - names: [regexp_substr]
    gives: The first match, or NULL if there is none.
    example: regexp_substr('a12', '[0-9]+')
    result: '12'
  - names: [regexp_extract_all]
    gives: Every match, or one group of every match.
    example: regexp_extract_all('a1b22', '([a-z])[0-9]+')
    result: '[a1, b22]'
  - names: [regexp_replace]
    gives: The text with the first match replaced, or all of them with the flag `g`.
    example: regexp_replace('a1b2', '[0-9]', '#')
    result: a#b2
  - names: [regexp_split_to_array, regexp_split, string_split_regex, str_split_regex]
    gives: The pieces between the matches.
    example: regexp_split_to_array('a1b22c', '[0-9]+')
    result: '[a, b, c]'

URLs:
  - names: [parse_url]
    gives: A named part of a URL.
    example: parse_url('https://a.example/p?q=1', 'HOST')
    result: a.example
  - names: [try_parse_url]
    gives: A named part of a URL, or NULL if the URL is not valid.
    example: try_parse_url('not a url', 'HOST')
    result: 'NULL'
  - names: [url_extract_protocol]
    gives: The URL's scheme.
    example: url_extract_protocol('https://a.example/p')
    result: https
  - names: [url_extract_host]
    gives: The URL's host.
    example: url_extract_host('https://a.example:81/p')
    result: a.example
  - names: [url_extract_path]
    gives: The URL's path.
    example: url_extract_path('https://a.example/p?q=1')
    result: /p
  - names: [url_extract_query]
    gives: The URL's query.
    example: url_extract_query('https://a.example/p?q=1')
    result: q=1
  - names: [url_extract_fragment]
    gives: What follows the URL's `#`.
    example: url_extract_fragment('https://a.example/p#top')
    result: top
  - names: [url_extract_parameter]
    gives: One decoded parameter of the URL's query.
    example: url_extract_parameter('https://a.example/?q=a%20b', 'q')
    result: a b
  - names: [url_encode]
    gives: The text encoded for a URL's query.
    example: url_encode('a b&c')
    result: a+b%26c
  - names: [url_decode]
    gives: The text decoded from a URL's query.
    example: url_decode('a+b%26c')
    result: a b&c
  - names: [try_url_decode]
    gives: The decoded text, or NULL if its encoding is not valid.
    example: try_url_decode('%zz')
    result: 'NULL'

Bytes and hashes:
  - names: [to_utf8]
    gives: The text's bytes.
    example: to_utf8('é')
    result: '0xc3a9'
  - names: [from_utf8]
    gives: The text that some bytes spell.
    example: from_utf8(from_hex('c3a9'))
    result: é
  - names: [is_valid_utf8]
    gives: Whether the bytes are valid UTF-8.
    example: is_valid_utf8(from_hex('ff'))
    result: 'false'
  - names: [make_valid_utf8]
    gives: The bytes as text, with U+FFFD for what is not valid.
    example: make_valid_utf8(from_hex('61ff'))
    result: a�
  - names: [encode]
    gives: The bytes as `hex` or `base64` text.
    example: encode('abc', 'hex')
    result: '616263'
  - names: [decode]
    gives: The bytes that `hex` or `base64` text stands for.
    example: decode('YWJj', 'base64')
    result: '0x616263'
  - names: [to_base64, base64]
    gives: The bytes as Base64 text.
    example: to_base64(to_utf8('abc'))
    result: YWJj
  - names: [from_base64, unbase64]
    gives: The bytes that Base64 text stands for.
    example: from_base64('YWJj')
    result: '0x616263'
  - names: [hex]
    gives: An integer, text or bytes as upper-case hexadecimal digits.
    example: hex(255)
    result: FF
  - names: [to_hex]
    gives: An integer as lower-case hexadecimal digits, or bytes as upper-case ones.
    example: to_hex(255)
    result: ff
  - names: [from_hex, unhex]
    gives: The bytes that hexadecimal digits stand for.
    example: from_hex('6162')
    result: '0x6162'
  - names: [md5]
    gives: The MD5 hash as hexadecimal text.
    example: left(md5('abc'), 8)
    result: '90015098'
  - names: [sha1, sha]
    gives: The SHA-1 hash as hexadecimal text.
    example: left(sha1('abc'), 8)
    result: a9993e36
  - names: [sha2]
    gives: The SHA-2 hash of a given size as hexadecimal text.
    example: left(sha2('abc', 256), 8)
    result: ba7816bf
  - names: [sha224]
    gives: The SHA-224 hash as bytes.
    example: left(encode(sha224('abc'), 'hex'), 8)
    result: 23097d22
  - names: [sha256]
    gives: The SHA-256 hash as bytes.
    example: left(encode(sha256('abc'), 'hex'), 8)
    result: ba7816bf
  - names: [sha384]
    gives: The SHA-384 hash as bytes.
    example: left(encode(sha384('abc'), 'hex'), 8)
    result: cb00753f
  - names: [sha512]
    gives: The SHA-512 hash as bytes.
    example: left(encode(sha512('abc'), 'hex'), 8)
    result: ddaf35a1
  - names: [digest]
    gives: The hash by a named algorithm, as bytes.
    example: left(encode(digest('abc', 'md5'), 'hex'), 8)
    result: '90015098'
  - names: [crc32]
    gives: The CRC-32 checksum.
    example: crc32('abc')
    result: '891568578'
  - names: [xxhash64]
    gives: The 64-bit xxHash of the arguments, with the seed 42.
    example: xxhash64('abc')
    result: '1423657621850124518'
  - names: [convert_to]
    gives: The bytes of a text. The encoding must be UTF-8.
    example: convert_to('é', 'UTF8')
    result: '0xc3a9'
  - names: [convert_from]
    gives: The text of these bytes. The encoding must be UTF-8.
    example: convert_from(from_hex('c3a9'), 'UTF8')
    result: é

Dates and times:
  - names: [now, current_timestamp, clock_timestamp, statement_timestamp, transaction_timestamp, get_current_timestamp]
    gives: The moment at which the query began.
    example: now() > TIMESTAMP '2024-01-01'
    result: 'true'
  - names: [localtimestamp]
    gives: The moment at which the query began, without a time zone.
    example: localtimestamp() > TIMESTAMP '2024-01-01'
    result: 'true'
  - names: [current_date, today, curdate]
    gives: The day on which the query began.
    example: current_date() > DATE '2024-01-01'
    result: 'true'
  - names: [current_time]
    gives: The time of day at which the query began.
    example: current_time() IS NOT NULL
    result: 'true'
  - names: [date_part, datepart]
    gives: One named field of a date, a time or an interval.
    example: date_part('month', DATE '2024-02-29')
    result: '2'
  - names: [year]
    gives: The year.
    example: year(DATE '2024-02-29')
    result: '2024'
  - names: [quarter]
    gives: The quarter, from 1 to 4.
    example: quarter(DATE '2024-02-29')
    result: '1'
  - names: [month]
    gives: The month, from 1 to 12.
    example: month(DATE '2024-02-29')
    result: '2'
  - names: [week, weekofyear, week_of_year]
    gives: The ISO week.
    example: week(DATE '2024-12-30')
    result: '1'
  - names: [isoyear, year_of_week, yow]
    gives: The year that the ISO week belongs to.
    example: isoyear(DATE '2024-12-30')
    result: '2025'
  - names: [day, dayofmonth, day_of_month]
    gives: The day of the month.
    example: day(DATE '2024-02-29')
    result: '29'
  - names: [dayofyear, day_of_year, doy]
    gives: The day of the year.
    example: dayofyear(DATE '2024-02-29')
    result: '60'
  - names: [dayofweek, weekday]
    gives: The day of the week, from 0 on Sunday to 6 on Saturday.
    example: dayofweek(DATE '2024-03-03')
    result: '0'
  - names: [isodow, day_of_week, dow]
    gives: The day of the week, from 1 on Monday to 7 on Sunday.
    example: isodow(DATE '2024-03-03')
    result: '7'
  - names: [yearweek]
    gives: The ISO year and week as one number.
    example: "yearweek(DATE '2024-12-30')"
    result: "202501"
  - names: [hour]
    gives: The hour.
    example: hour(TIMESTAMP '2024-02-29 13:45:30')
    result: '13'
  - names: [minute]
    gives: The minute.
    example: minute(TIMESTAMP '2024-02-29 13:45:30')
    result: '45'
  - names: [second]
    gives: The whole seconds.
    example: second(TIMESTAMP '2024-02-29 13:45:30')
    result: '30'
  - names: [millisecond]
    gives: The milliseconds since the minute began.
    example: millisecond(TIMESTAMP '2024-02-29 13:45:30.25')
    result: '30250'
  - names: [microsecond]
    gives: The microseconds since the minute began.
    example: microsecond(TIMESTAMP '2024-02-29 13:45:30.25')
    result: '30250000'
  - names: [dayname]
    gives: The English name of the day.
    example: dayname(DATE '2024-02-29')
    result: Thursday
  - names: [monthname]
    gives: The English name of the month.
    example: monthname(DATE '2024-02-29')
    result: February
  - names: [make_date]
    gives: The date of a year, a month and a day.
    example: make_date(2024, 2, 29)
    result: '2024-02-29'
  - names: [make_time]
    gives: The time of an hour, a minute and a second.
    example: make_time(13, 45, 30)
    result: '13:45:30'
  - names: [make_timestamp]
    gives: The timestamp of six fields, or of microseconds since 1970.
    example: make_timestamp(2024, 2, 29, 13, 45, 30)
    result: '2024-02-29 13:45:30'
  - names: [date_trunc, datetrunc]
    gives: The start of the unit that holds a time.
    example: date_trunc('hour', TIMESTAMP '2024-02-29 13:45:30')
    result: '2024-02-29 13:00:00'
  - names: [trunc]
    gives: The first day of the unit that holds a date.
    example: trunc(DATE '2024-02-29', 'month')
    result: '2024-02-01'
  - names: [time_trunc]
    gives: The start of the unit that holds a time of day.
    example: time_trunc('HOUR', TIME '13:45:30')
    result: '13:00:00'
  - names: [date_bin]
    gives: The start of the bin that holds a time, counted from an origin.
    example: date_bin(INTERVAL '20 minutes', TIMESTAMP '2024-02-29 13:45:30', TIMESTAMP '2024-01-01')
    result: '2024-02-29 13:40:00'
  - names: [time_bucket]
    gives: The start of the bucket that holds a time, where weeks begin on Monday.
    example: time_bucket(INTERVAL '7 days', DATE '2024-02-29')
    result: '2024-02-26'
  - names: [last_day, last_day_of_month]
    gives: The last day of the month.
    example: last_day(DATE '2024-02-10')
    result: '2024-02-29'
  - names: [next_day]
    gives: The next date that falls on a named day of the week.
    example: next_day(DATE '2024-02-29', 'Mon')
    result: '2024-03-04'
  - names: [add_months]
    gives: The date some months later, at most the last day of that month.
    example: add_months(DATE '2024-01-31', 1)
    result: '2024-02-29'
  - names: [date_add, dateadd]
    gives: The date some days, or an interval, later.
    example: date_add(DATE '2024-02-29', 2)
    result: '2024-03-02'
  - names: [date_add, dateadd, timestampadd]
    gives: With a unit first, the time some of those units later.
    example: date_add('hour', 11, TIMESTAMP '2024-02-29 13:45:30')
    result: '2024-03-01 00:45:30'
  - names: [date_sub]
    gives: The date some days, or an interval, earlier.
    example: date_sub(DATE '2024-03-01', 1)
    result: '2024-02-29'
  - names: [date_diff, datediff]
    gives: The days from the second date to the first.
    example: date_diff(DATE '2024-03-01', DATE '2024-02-01')
    result: '29'
  - names: [date_diff, datediff]
    gives: With a unit first, how often that unit begins between two times.
    example: date_diff('month', DATE '2024-01-31', DATE '2024-02-01')
    result: '1'
  - names: [date_sub, datesub, timestampdiff]
    gives: With a unit first, the whole units between two times.
    example: date_sub('month', DATE '2024-01-31', DATE '2024-02-01')
    result: '0'
  - names: [months_between]
    gives: The months from the second date to the first, with a fraction in 31sts.
    example: months_between(DATE '2024-03-16', DATE '2024-01-15')
    result: '2.03225806'
  - names: [age]
    gives: The months, days and time from the second timestamp to the first.
    example: age(TIMESTAMP '2024-03-20', TIMESTAMP '2024-01-15')
    result: 2 months 5 days
  - names: [timezone]
    gives: The time `AT TIME ZONE` a zone, which comes first.
    example: timezone('Asia/Tokyo', TIMESTAMPTZ '2024-01-01 00:00:00Z')
    result: '2024-01-01 09:00:00'
  - names: [from_utc_timestamp]
    gives: What a zone's clocks show at a time in UTC.
    example: from_utc_timestamp(TIMESTAMP '2024-02-29 13:45:30', 'Asia/Tokyo')
    result: '2024-02-29 22:45:30'
  - names: [to_utc_timestamp]
    gives: The time in UTC at which a zone's clocks show a time.
    example: to_utc_timestamp(TIMESTAMP '2024-02-29 13:45:30', 'Asia/Tokyo')
    result: '2024-02-29 04:45:30'
  - names: [to_local_time]
    gives: The timestamp's clock time without its zone.
    example: to_local_time(TIMESTAMPTZ '2024-01-01 08:00:00Z')
    result: '2024-01-01 08:00:00'
  - names: [decade]
    gives: The year divided by ten.
    example: decade(DATE '2024-03-01')
    result: '202'
  - names: [century]
    gives: The century, of which the 21st began in 2001.
    example: century(DATE '2000-12-31')
    result: '20'
  - names: [millennium]
    gives: The millennium, of which the third began in 2001.
    example: millennium(DATE '2001-01-01')
    result: '3'
  - names: [at_timezone, with_timezone]
    gives: The same as `AT TIME ZONE`.
    example: hour(at_timezone(TIMESTAMP '2024-01-01 12:00:00', 'UTC'))
    result: '12'
  - names: [convert_timezone]
    gives: What the clocks of the second zone show when those of the first show a time.
    example: convert_timezone('Europe/Berlin', 'UTC', TIMESTAMP '2024-01-01 12:00:00')
    result: '2024-01-01 11:00:00'
  - names: [date_from_unix_date]
    gives: The date so many days after 1970-01-01.
    example: date_from_unix_date(1)
    result: '1970-01-02'

Intervals:
  - names: [make_interval]
    gives: An interval of years, months, weeks, days, hours, minutes and seconds.
    example: make_interval(1, 2, 0, 3)
    result: 14 months 3 days
  - names: [make_dt_interval]
    gives: A duration of days, hours, minutes and seconds.
    example: make_dt_interval(0, 1, 30, 0)
    result: 5400 seconds
  - names: [to_years]
    gives: An interval of some years.
    example: to_years(2)
    result: 24 months
  - names: [to_months]
    gives: An interval of some months.
    example: to_months(2)
    result: 2 months
  - names: [to_weeks]
    gives: An interval of some weeks.
    example: to_weeks(2)
    result: 14 days
  - names: [to_days]
    gives: An interval of some days.
    example: to_days(2)
    result: 2 days
  - names: [to_hours]
    gives: An interval of some hours.
    example: to_hours(2)
    result: 7200 seconds
  - names: [to_minutes]
    gives: An interval of some minutes.
    example: to_minutes(2)
    result: 120 seconds
  - names: [to_seconds]
    gives: An interval of some seconds.
    example: to_seconds(2)
    result: 2 seconds
  - names: [to_milliseconds]
    gives: An interval of some milliseconds, or the milliseconds of an interval.
    example: to_milliseconds(1500)
    result: 1.5 seconds
  - names: [parse_duration]
    gives: The interval that a text states.
    example: parse_duration('90s')
    result: 90 seconds

Times as text and numbers:
  - names: [date, from_iso8601_date]
    gives: The value as a date.
    example: date('2024-02-29')
    result: '2024-02-29'
  - names: [from_iso8601_timestamp]
    gives: The moment that ISO 8601 text stands for.
    example: from_iso8601_timestamp('2024-02-29T13:00:00+01:00')
    result: '2024-02-29 12:00:00'
  - names: [to_date]
    gives: The date in some text, read by an optional pattern.
    example: to_date('29/02/2024', 'DD/MM/YYYY')
    result: '2024-02-29'
  - names: [to_time]
    gives: The time of day in some text.
    example: to_time('13:45:30')
    result: '13:45:30'
  - names: [to_timestamp]
    gives: The timestamp of seconds since 1970, or of text with an optional pattern.
    example: to_timestamp('29/02/2024 13:45', 'DD/MM/YYYY HH24:MI')
    result: '2024-02-29 13:45:00'
  - names: [try_to_timestamp]
    gives: The timestamp in some text, or NULL if there is none.
    example: try_to_timestamp('soon')
    result: 'NULL'
  - names: [strptime]
    gives: The timestamp in some text, read by C's `%` codes.
    example: strptime('29.02.2024', '%d.%m.%Y')
    result: '2024-02-29 00:00:00'
  - names: [try_strptime]
    gives: What `strptime` gives, or NULL if the text does not fit.
    example: try_strptime('30.02.2024', '%d.%m.%Y')
    result: 'NULL'
  - names: [date_parse, str_to_date]
    gives: The timestamp in some text, read by MySQL's `%` codes.
    example: date_parse('2024-02-29 13:45', '%Y-%m-%d %H:%i')
    result: '2024-02-29 13:45:00'
  - names: [parse_datetime]
    gives: The timestamp in some text, read by Java's letters.
    example: parse_datetime('29/02/2024', 'dd/MM/yyyy')
    result: '2024-02-29 00:00:00'
  - names: [to_char, date_format]
    gives: The time as text in a pattern.
    example: to_char(DATE '2024-02-29', '%d.%m.%Y')
    result: 29.02.2024
  - names: [strftime]
    gives: The time as text by C's `%` codes.
    example: strftime(TIMESTAMP '2024-02-29 13:45:30', '%b %d, %H:%M')
    result: Feb 29, 13:45
  - names: [format_datetime]
    gives: The time as text by Java's letters.
    example: format_datetime(TIMESTAMP '2024-02-29 13:45:30', 'dd/MM/yyyy HH:mm')
    result: 29/02/2024 13:45
  - names: [to_iso8601]
    gives: The date or timestamp as ISO 8601 text.
    example: to_iso8601(TIMESTAMP '2024-02-29 13:45:30.25')
    result: '2024-02-29T13:45:30.250'
  - names: [epoch]
    gives: The seconds since 1970, with their fraction.
    example: epoch(TIMESTAMP '1970-01-01 00:01:00.5')
    result: '60.5'
  - names: [epoch_ms]
    gives: The milliseconds since 1970 of a time, or the time of such a number.
    example: epoch_ms(TIMESTAMP '1970-01-01 00:01:00')
    result: '60000'
  - names: [epoch_us, unix_micros]
    gives: The microseconds since 1970.
    example: epoch_us(TIMESTAMP '1970-01-01 00:01:00')
    result: '60000000'
  - names: [unix_millis]
    gives: The milliseconds since 1970.
    example: unix_millis(TIMESTAMP '1970-01-01 00:01:00')
    result: '60000'
  - names: [to_unixtime, unix_seconds]
    gives: The whole seconds since 1970.
    example: to_unixtime(TIMESTAMP '1970-01-01 00:01:00')
    result: '60'
  - names: [unix_timestamp, to_unix_timestamp]
    gives: The whole seconds since 1970 of a time, or of text in Java's letters.
    example: unix_timestamp('02/01/1970', 'dd/MM/yyyy')
    result: '86400'
  - names: [unix_date]
    gives: The days since 1970.
    example: unix_date(DATE '1970-02-01')
    result: '31'
  - names: [from_unixtime]
    gives: The timestamp of seconds since 1970, in an optional zone or pattern.
    example: from_unixtime(60)
    result: '1970-01-01 00:01:00'
  - names: [to_timestamp_seconds, timestamp_seconds]
    gives: The timestamp of seconds since 1970.
    example: to_timestamp_seconds(60)
    result: '1970-01-01 00:01:00'
  - names: [to_timestamp_millis, timestamp_millis]
    gives: The timestamp of milliseconds since 1970.
    example: to_timestamp_millis(60000)
    result: '1970-01-01 00:01:00'
  - names: [to_timestamp_micros, timestamp_micros]
    gives: The timestamp of microseconds since 1970.
    example: to_timestamp_micros(60000000)
    result: '1970-01-01 00:01:00'
  - names: [to_timestamp_nanos]
    gives: The timestamp of nanoseconds since 1970.
    example: to_timestamp_nanos(60000000000)
    result: '1970-01-01 00:01:00'

Lists:
  - names: [make_array, make_list, array, list_value, list_pack]
    gives: A list of the arguments.
    example: make_array(1, 2)
    result: '[1, 2]'
  - names: [range]
    gives: The values from a start up to an end, which is left out.
    example: range(1, 4)
    result: '[1, 2, 3]'
  - names: [generate_series]
    gives: The values from a start through an end.
    example: generate_series(1, 5, 2)
    result: '[1, 3, 5]'
  - names: [sequence]
    gives: The values from a start through an end, upward or downward.
    example: sequence(3, 1)
    result: '[3, 2, 1]'
  - names: [array_repeat, list_repeat]
    gives: A list that has one value several times.
    example: array_repeat(7, 2)
    result: '[7, 7]'
  - names: [array_length, list_length, size, array_size]
    gives: The number of items.
    example: array_length([1, NULL, 3])
    result: '3'
  - names: [cardinality]
    gives: The number of items at all depths, or of a map's entries.
    example: cardinality([[1, 2], [3, 4]])
    result: '4'
  - names: [array_upper]
    gives: The last position in a dimension, or NULL for an empty list.
    example: array_upper([7, 8], 1)
    result: '2'
  - names: [array_dims, list_dims]
    gives: The length of each dimension.
    example: array_dims([[1, 2, 3], [4, 5, 6]])
    result: '[2, 3]'
  - names: [array_ndims, list_ndims]
    gives: The number of dimensions.
    example: array_ndims([[1], [2]])
    result: '2'
  - names: [array_empty, list_empty, empty]
    gives: Whether the list has no items.
    example: array_empty([1])
    result: 'false'
  - names: [list_count]
    gives: The number of items that are not NULL.
    example: list_count([1, NULL, 1])
    result: '2'
  - names: [list_unique]
    gives: The number of different items that are not NULL.
    example: list_unique([1, NULL, 1])
    result: '1'
  - names: [array_element, list_element, array_extract, list_extract, element_at, try_element_at]
    gives: The item at a position, counted from 1, or from the end if it is negative.
    example: array_element([7, 8, 9], -1)
    result: '9'
  - names: [array_any_value, list_any_value]
    gives: The first item that is not NULL.
    example: array_any_value([NULL, 8, 9])
    result: '8'
  - names: [array_slice, list_slice]
    gives: The items from one position through another.
    example: array_slice([6, 7, 8, 9], 2, 3)
    result: '[7, 8]'
  - names: [slice]
    gives: A number of items from a position on.
    example: slice([6, 7, 8, 9], 2, 3)
    result: '[7, 8, 9]'
  - names: [array_contains, list_contains, array_has, list_has]
    gives: Whether the list has an item.
    example: array_contains([1, 2], 2)
    result: 'true'
  - names: [array_has_all, list_has_all]
    gives: Whether the first list has every item of the second.
    example: array_has_all([1, 2], [2, 3])
    result: 'false'
  - names: [array_has_any, list_has_any, arrays_overlap]
    gives: Whether the lists share an item.
    example: array_has_any([1, 2], [2, 3])
    result: 'true'
  - names: [array_position, list_position, array_indexof, list_indexof]
    gives: The first position of an item, or NULL.
    example: array_position([7, 8, 8], 8)
    result: '2'
  - names: [array_positions, list_positions]
    gives: Every position of an item.
    example: array_positions([7, 8, 8], 8)
    result: '[2, 3]'
  - names: [array_append, list_append, array_push_back, list_push_back]
    gives: The list with an item at its end.
    example: array_append([1, 2], 3)
    result: '[1, 2, 3]'
  - names: [array_prepend, list_prepend, array_push_front, list_push_front]
    gives: The list with an item at its start.
    example: array_prepend(0, [1, 2])
    result: '[0, 1, 2]'
  - names: [array_concat, list_concat, array_cat, list_cat]
    gives: The lists one after another.
    example: array_concat([1], [2, 3])
    result: '[1, 2, 3]'
  - names: [array_pop_back, list_pop_back]
    gives: The list without its last item.
    example: array_pop_back([1, 2, 3])
    result: '[1, 2]'
  - names: [array_pop_front, list_pop_front]
    gives: The list without its first item.
    example: array_pop_front([1, 2, 3])
    result: '[2, 3]'
  - names: [array_remove, list_remove]
    gives: The list without the first occurrence of an item.
    example: array_remove([1, 2, 1], 1)
    result: '[2, 1]'
  - names: [array_remove_n, list_remove_n]
    gives: The list without the first n occurrences of an item.
    example: array_remove_n([1, 1, 2, 1], 1, 2)
    result: '[2, 1]'
  - names: [array_remove_all, list_remove_all]
    gives: The list without any occurrence of an item.
    example: array_remove_all([1, 2, 1], 1)
    result: '[2]'
  - names: [array_replace, list_replace]
    gives: The list with the first occurrence of an item replaced.
    example: array_replace([1, 1], 1, 9)
    result: '[9, 1]'
  - names: [array_replace_n, list_replace_n]
    gives: The list with the first n occurrences of an item replaced.
    example: array_replace_n([1, 1, 1], 1, 9, 2)
    result: '[9, 9, 1]'
  - names: [array_replace_all, list_replace_all]
    gives: The list with every occurrence of an item replaced.
    example: array_replace_all([1, 1], 1, 9)
    result: '[9, 9]'
  - names: [array_resize, list_resize]
    gives: The list cut or filled to a length.
    example: array_resize([1], 3, 0)
    result: '[1, 0, 0]'
  - names: [array_compact, list_compact]
    gives: The list without its NULLs.
    example: array_compact([1, NULL, 2])
    result: '[1, 2]'
  - names: [array_distinct, list_distinct]
    gives: The list without repeats.
    example: array_distinct([1, 1, 2])
    result: '[1, 2]'
  - names: [array_union, list_union]
    gives: The items of either list, without repeats.
    example: array_union([1, 2], [2, 3])
    result: '[1, 2, 3]'
  - names: [array_intersect, list_intersect]
    gives: The items of both lists, without repeats.
    example: array_intersect([1, 2], [2, 3])
    result: '[2]'
  - names: [array_except, list_except]
    gives: The items that only the first list has.
    example: array_except([1, 2], [2, 3])
    result: '[1]'
  - names: [array_reverse, list_reverse]
    gives: The list backwards.
    example: array_reverse([1, 2, 3])
    result: '[3, 2, 1]'
  - names: [array_sort, list_sort]
    gives: The list in order, with NULLs first.
    example: array_sort([3, 1, 2])
    result: '[1, 2, 3]'
  - names: [sort_array]
    gives: The list in order with NULLs first, or the other way round with `false`.
    example: sort_array([2, NULL, 1])
    result: '[NULL, 1, 2]'
  - names: [array_reverse_sort, list_reverse_sort]
    gives: The list in descending order, with NULLs last.
    example: array_reverse_sort([1, NULL, 2])
    result: '[2, 1, NULL]'
  - names: [shuffle]
    gives: The list in a random order.
    example: array_sort(shuffle([1, 2, 3]))
    result: '[1, 2, 3]'
  - names: [flatten]
    gives: The items of a list of lists, in one list.
    example: flatten([[1], [2, 3]])
    result: '[1, 2, 3]'
  - names: [zip_with]
    gives: A value for each pair of items at the same position.
    example: "zip_with([1, 2], [10, 20], (a, b) -> a + b)"
    result: "[11, 22]"
  - names: [arrays_zip, list_zip, zip]
    gives: A list of structs that pair the lists' items by position.
    example: arrays_zip([1, 2], ['a', 'b'])
    result: '[{1: 1, 2: a}, {1: 2, 2: b}]'
  - names: [array_to_string, list_to_string, array_join, list_join]
    gives: The items joined by a separator, without NULLs.
    example: array_to_string([1, NULL, 2], '-')
    result: 1-2
  - names: [array_min, list_min]
    gives: The smallest item.
    example: array_min([2, 1, 3])
    result: '1'
  - names: [array_max, list_max]
    gives: The largest item.
    example: array_max([2, 1, 3])
    result: '3'
  - names: [array_sum, list_sum]
    gives: The sum of the items.
    example: array_sum([1, 2, 4])
    result: '7'
  - names: [array_avg, list_avg]
    gives: The mean of the items.
    example: array_avg([1, 2])
    result: '1.5'
  - names: [array_product, list_product]
    gives: The product of the items.
    example: array_product([2, 3, 4])
    result: '24'
  - names: [list_aggregate, list_aggr]
    gives: The `sum`, `avg`, `min` or `max` of the items.
    example: list_aggregate([1, 2, 4], 'sum')
    result: '7'
  - names: [array_add, list_add]
    gives: The sum of two vectors.
    example: array_add([1, 2], [10, 20])
    result: '[11, 22]'
  - names: [array_subtract, list_subtract]
    gives: The difference of two vectors.
    example: array_subtract([10, 20], [1, 2])
    result: '[9, 18]'
  - names: [array_scale, list_scale]
    gives: The vector times a number.
    example: array_scale([1, 2], 3)
    result: '[3, 6]'
  - names: [array_normalize, list_normalize]
    gives: The vector scaled to a length of 1.
    example: array_normalize([3, 4])
    result: '[0.6, 0.8]'
  - names: [array_distance, list_distance]
    gives: The Euclidean distance between two vectors.
    example: array_distance([0, 0], [3, 4])
    result: '5'
  - names: [inner_product, dot_product, list_dot_product, list_inner_product, array_dot_product, array_inner_product]
    gives: The dot product of two vectors.
    example: inner_product([1, 2], [3, 4])
    result: '11'
  - names: [cosine_distance]
    gives: One minus the cosine of the angle between two vectors.
    example: cosine_distance([1, 0], [0, 1])
    result: '1'
  - names: [array_lower]
    gives: The first position of a list, or NULL if it is empty.
    example: array_lower([7, 8], 1)
    result: '1'
  - names: [get]
    gives: The item at a position that counts from 0, or NULL.
    example: get([7, 8], 1)
    result: '8'
  - names: [trim_array]
    gives: The list without so many of its last items.
    example: trim_array([1, 2, 3], 1)
    result: '[1, 2]'
  - names: [list_select]
    gives: The items at these positions.
    example: list_select([7, 8, 9], [3, 1])
    result: '[9, 7]'
  - names: [list_median]
    gives: The median of the items.
    example: list_median([1, 2, 10])
    result: '2'
  - names: [list_mode]
    gives: The most frequent item.
    example: list_mode([1, 2, 2])
    result: '2'
  - names: [array_histogram, list_histogram]
    gives: A map from each item to how often it occurs.
    example: array_histogram(['a', 'a'])
    result: '{a=2}'
  - names: [list_cosine_similarity, array_cosine_similarity]
    gives: The cosine of the angle between two vectors.
    example: list_cosine_similarity([3.0, 4.0], [4.0, 3.0])
    result: '0.96'

Lambdas:
  - names: [array_transform, list_transform, transform, apply, array_apply, list_apply]
    gives: The results of a function for each item.
    example: array_transform([1, 2], x -> x * 10)
    result: '[10, 20]'
  - names: [array_filter, list_filter, filter]
    gives: The items for which a condition holds.
    example: array_filter([1, 2, 3], x -> x > 1)
    result: '[2, 3]'
  - names: [array_first, list_first]
    gives: The first item for which a condition holds.
    example: array_first([1, 2, 3], x -> x > 1)
    result: '2'
  - names: [array_any_match, list_any_match, any_match, exists]
    gives: Whether a condition holds for some item.
    example: array_any_match([1, 2], x -> x > 1)
    result: 'true'
  - names: [all_match, forall]
    gives: Whether a condition holds for every item.
    example: all_match([1, 2], x -> x > 1)
    result: 'false'
  - names: [none_match]
    gives: Whether a condition holds for no item.
    example: none_match([1, 2], x -> x > 2)
    result: 'true'
  - names: [reduce, aggregate]
    gives: The items folded into a start value, with an optional function for the result.
    example: reduce([1, 2, 3], 10, (s, x) -> s + x)
    result: '16'
  - names: [array_reduce, list_reduce]
    gives: The items folded into the first one.
    example: array_reduce([2, 3, 4], (s, x) -> s * x)
    result: '24'

Maps and structs:
  - names: [map]
    gives: A map of a list of keys and a list of values.
    example: map(['a', 'b'], [1, 2])
    result: '{a=1, b=2}'
  - names: [map_from_arrays]
    gives: A map that pairs two lists by position.
    example: map_from_arrays(['a', 'b'], [1, 2])
    result: '{a=1, b=2}'
  - names: [map_from_entries]
    gives: A map of a list of pairs.
    example: map_from_entries([row('a', 1), row('b', 2)])
    result: '{a=1, b=2}'
  - names: [str_to_map]
    gives: A map of the pairs in some text.
    example: str_to_map('a:1,b:2', ',', ':')
    result: '{a=1, b=2}'
  - names: [map_filter]
    gives: The entries of a map that pass a test.
    example: "map_keys(map_filter(map(['a', 'b'], [1, 2]), (k, v) -> v > 1))"
    result: "[b]"
  - names: [transform_keys]
    gives: A map with new keys.
    example: "map_keys(transform_keys(map(['a'], [1]), (k, v) -> upper(k)))"
    result: "[A]"
  - names: [transform_values]
    gives: A map with new values.
    example: "map_values(transform_values(map(['a'], [1]), (k, v) -> v + 1))"
    result: "[2]"
  - names: [map_keys]
    gives: The map's keys.
    example: 'map_keys(MAP {''a'': 1})'
    result: '[a]'
  - names: [map_values]
    gives: The map's values.
    example: 'map_values(MAP {''a'': 1})'
    result: '[1]'
  - names: [map_entries]
    gives: The map's entries as structs.
    example: 'map_entries(MAP {''a'': 1})'
    result: '[{key: a, value: 1}]'
  - names: [map_extract, element_at]
    gives: A list that holds the value of a key.
    example: 'map_extract(MAP {''a'': 1}, ''a'')'
    result: '[1]'
  - names: [try_element_at]
    gives: The value of a key, or NULL.
    example: 'try_element_at(MAP {''a'': 1}, ''a'')'
    result: '1'
  - names: [map_contains, map_contains_key]
    gives: Whether the map has a key.
    example: 'map_contains(MAP {''a'': 1}, ''b'')'
    result: 'false'
  - names: [struct, row]
    gives: A struct of the arguments, with numbered fields.
    example: struct(1, 'a')
    result: '{c0: 1, c1: a}'
  - names: [named_struct]
    gives: A struct of names and values in turn.
    example: named_struct('a', 1, 'b', 2)
    result: '{a: 1, b: 2}'
  - names: [struct_pack]
    gives: A struct of named arguments.
    example: struct_pack(a := 1, b := 2)
    result: '{a: 1, b: 2}'
  - names: [get_field, struct_extract]
    gives: One field of a struct.
    example: 'get_field({''a'': 1, ''b'': 2}, ''b'')'
    result: '2'
  - names: [map_concat]
    gives: The entries of two maps. Of two with the same key, the second's is kept.
    example: 'map_concat(MAP {''a'': 1}, MAP {''a'': 2})'
    result: '{a=2}'
  - names: [split_to_map]
    gives: A map of a text, by the separators between entries and after a key.
    example: split_to_map('a=1,b=2', ',', '=')
    result: '{a=1, b=2}'

JSON:
  - names: [json, json_parse, parse_json]
    gives: The text checked as JSON.
    example: json('[1,2]')
    result: '[1,2]'
  - names: [json_format]
    gives: The JSON as text.
    example: json_format(json('[1,2]'))
    result: '[1,2]'
  - names: [to_json, to_jsonb, row_to_json, array_to_json]
    gives: The value as JSON.
    example: 'to_json({''a'': [1, 2]})'
    result: '{"a":[1,2]}'
  - names: [json_object, json_build_object, jsonb_build_object]
    gives: An object of keys and values in turn.
    example: json_object('a', 1, 'b', 'x')
    result: '{"a":1,"b":"x"}'
  - names: [json_array, json_build_array, jsonb_build_array]
    gives: An array of the arguments.
    example: json_array(1, 'x')
    result: '[1,"x"]'
  - names: [from_json]
    gives: JSON as a value of a type that is written as in Spark, or NULL if the text is no JSON.
    example: from_json('{"n":[1,2]}', 'n ARRAY<INT>').n
    result: '[1, 2]'
  - names: [json_valid]
    gives: Whether the text is JSON.
    example: json_valid('{a')
    result: 'false'
  - names: [json_typeof, jsonb_typeof]
    gives: The kind of the outermost value.
    example: json_typeof('[1]')
    result: array
  - names: [json_extract, json_query]
    gives: The JSON at a path.
    example: json_extract('{"a":["x"]}', '$.a[0]')
    result: '"x"'
  - names: [json_extract_string]
    gives: The value at a path as text.
    example: json_extract_string('{"a":["x"]}', '$.a[0]')
    result: x
  - names: [get_json_object]
    gives: The value at a path as text, or NULL if the JSON is not valid.
    example: get_json_object('{"a":[1]}', '$.a')
    result: '[1]'
  - names: [json_extract_scalar, json_value]
    gives: The value at a path as text, or NULL for an array or an object.
    example: json_extract_scalar('{"a":1}', '$.a')
    result: '1'
  - names: [json_extract_path, jsonb_extract_path]
    gives: The JSON under a series of keys.
    example: json_extract_path('{"a":{"b":"x"}}', 'a', 'b')
    result: '"x"'
  - names: [json_extract_path_text, jsonb_extract_path_text]
    gives: The value under a series of keys as text.
    example: json_extract_path_text('{"a":{"b":"x"}}', 'a', 'b')
    result: x
  - names: [json_tuple]
    gives: A struct of the values of some keys, as text.
    example: json_tuple('{"a":1,"b":2}', 'a', 'b')
    result: '{c0: 1, c1: 2}'
  - names: [json_exists]
    gives: Whether a path leads to a value.
    example: json_exists('{"a":null}', '$.a')
    result: 'true'
  - names: [json_keys]
    gives: The keys of an object, as a list.
    example: json_keys('{"a":1,"b":2}')
    result: '[a, b]'
  - names: [json_array_length, jsonb_array_length]
    gives: The number of an array's items.
    example: json_array_length('[1,2,3]')
    result: '3'
  - names: [json_array_get]
    gives: An array's item, counted from 0.
    example: json_array_get('[7,8]', 1)
    result: '8'
  - names: [json_array_contains]
    gives: Whether an array has a value.
    example: json_array_contains('[7,8]', 8)
    result: 'true'
  - names: [json_size]
    gives: The number of members or items at a path, or 0 for any other value.
    example: json_size('{"a":[1,2,3]}', '$.a')
    result: '3'

Functions that give rows:
  - names: [unnest, explode]
    gives: A row for each item of a list.
    example: SELECT unnest([1, 2])
    result: 1; 2
  - names: [unnest_outer, explode_outer]
    gives: A row for each item, or one NULL if there are none.
    example: SELECT unnest_outer(CAST([] AS INT[]))
    result: 'NULL'
  - names: [generate_subscripts]
    gives: A row for each position of a list.
    example: SELECT generate_subscripts([7, 8], 1)
    result: 1; 2
  - names: [generate_series]
    gives: A table of the values from a start through an end.
    example: SELECT * FROM generate_series(1, 3)
    result: 1; 2; 3
  - names: [range]
    gives: A table of the values from a start up to an end, which is left out.
    example: SELECT * FROM range(1, 3)
    result: 1; 2
  - names: [string_to_table]
    gives: A row for each piece between separators.
    example: SELECT string_to_table('a,b', ',')
    result: a; b
  - names: [regexp_split_to_table]
    gives: A row for each piece between matches.
    example: SELECT regexp_split_to_table('a1b', '[0-9]')
    result: a; b
  - names: [regexp_matches]
    gives: With the flag `g`, a row of groups for each match.
    example: SELECT regexp_matches('a1b2', '([a-z])([0-9])', 'g')
    result: '[a, 1]; [b, 2]'
  - names: [json_array_elements, jsonb_array_elements]
    gives: A row of JSON for each item of an array.
    example: SELECT json_array_elements('[1,"x"]')
    result: 1; "x"
  - names: [json_array_elements_text, jsonb_array_elements_text]
    gives: A row of text for each item of an array.
    example: SELECT json_array_elements_text('[1,"x"]')
    result: 1; x
  - names: [jsonb_object_keys]
    gives: A row for each key of an object.
    example: SELECT jsonb_object_keys('{"a":1,"b":2}')
    result: a; b
  - names: [json_each, jsonb_each]
    gives: A row for each member of an object, with its key and its JSON.
    example: SELECT value FROM json_each('{"a":1,"b":"x"}')
    result: 1; "x"
  - names: [json_each_text, jsonb_each_text]
    gives: A row for each member of an object, with its key and its text.
    example: SELECT value FROM json_each_text('{"a":1,"b":"x"}')
    result: 1; x

Aggregates:
  - names: [count]
    gives: The number of rows in which no argument is NULL.
    example: count(points)
    result: '4'
  - names: [count_star]
    gives: The number of rows.
    example: count_star()
    result: '5'
  - names: [count_if, countif]
    gives: The number of rows for which a condition holds.
    example: count_if(points > 10)
    result: '3'
  - names: [approx_distinct, approx_count_distinct]
    gives: An estimate of the number of different values.
    example: approx_distinct(team)
    result: '3'
  - names: [sum]
    gives: The sum.
    example: sum(points)
    result: '100'
  - names: [product]
    gives: The product.
    example: product(points)
    result: '200000'
  - names: [avg, mean]
    gives: The mean.
    example: avg(points)
    result: '25'
  - names: [geomean, geometric_mean]
    gives: The geometric mean.
    example: geomean(points)
    result: '21.14742527'
  - names: [min]
    gives: The smallest value, or a list of the n smallest.
    example: min(points, 2)
    result: '[10, 20]'
  - names: [max]
    gives: The largest value, or a list of the n largest.
    example: max(points)
    result: '50'
  - names: [min_by, arg_min, argmin]
    gives: The value in the row with the smallest key, among values that are not NULL.
    example: min_by(team, points)
    result: a
  - names: [max_by, arg_max, argmax]
    gives: The value in the row with the largest key, among values that are not NULL.
    example: max_by(team, points)
    result: c
  - names: [any_value, arbitrary]
    gives: Some value that is not NULL.
    example: any_value(points) FILTER (WHERE team = 'b')
    result: '20'
  - names: [first_value, first]
    gives: The first value in an order.
    example: first_value(points ORDER BY id)
    result: '10'
  - names: [last_value, last]
    gives: The last value in an order.
    example: last_value(points ORDER BY id)
    result: '50'
  - names: [nth_value]
    gives: The nth value in an order.
    example: nth_value(points, 2 ORDER BY id)
    result: '20'
  - names: [bool_and, every]
    gives: Whether a condition holds in every row.
    example: bool_and(points > 10)
    result: 'false'
  - names: [bool_or, some]
    gives: Whether a condition holds in some row.
    example: bool_or(points > 10)
    result: 'true'
  - names: [bit_and, bitwise_and_agg]
    gives: The bits that every value has.
    example: bit_and(points)
    result: '0'
  - names: [bit_or, bitwise_or_agg]
    gives: The bits that some value has.
    example: bit_or(points)
    result: '62'
  - names: [bit_xor]
    gives: The bits that an odd number of values have.
    example: bit_xor(points)
    result: '56'
  - names: [array_agg, list]
    gives: A list of the values, NULLs included.
    example: array_agg(points ORDER BY id)
    result: '[10, 20, 20, NULL, 50]'
  - names: [collect_list]
    gives: A list of the values that are not NULL.
    example: array_sort(collect_list(points))
    result: '[10, 20, 20, 50]'
  - names: [collect_set]
    gives: A list of the different values that are not NULL.
    example: array_sort(collect_set(points))
    result: '[10, 20, 50]'
  - names: [string_agg, listagg, group_concat]
    gives: The values joined by a separator, which is a comma unless one is given.
    example: string_agg(team, '-' ORDER BY id)
    result: a-a-b-b-c
  - names: [map_agg]
    gives: A map of keys and values.
    example: map_agg(id, team)[5]
    result: c
  - names: [histogram]
    gives: A map from each value to its count.
    example: histogram(team)
    result: '{a=2, b=2, c=1}'
  - names: [json_agg, jsonb_agg, json_group_array]
    gives: A JSON array of the values.
    example: json_agg(points ORDER BY id)
    result: '[10,20,20,null,50]'
  - names: [json_object_agg, jsonb_object_agg, json_group_object]
    gives: A JSON object of keys and values.
    example: json_object_agg(team, points) FILTER (WHERE id = 5)
    result: '{"c":50}'
  - names: [mode]
    gives: The most frequent value.
    example: mode(points)
    result: '20'
  - names: [median]
    gives: The middle value.
    example: median(points)
    result: '20'
  - names: [approx_median]
    gives: An estimate of the middle value.
    example: approx_median(id)
    result: '3'
  - names: [percentile_cont, quantile_cont]
    gives: The value at a fraction of the order, interpolated between its neighbours.
    example: percentile_cont(0.25) WITHIN GROUP (ORDER BY points)
    result: '17.5'
  - names: [percentile]
    gives: What `percentile_cont` gives, with the value as the first argument.
    example: percentile(points, 0.25)
    result: '17.5'
  - names: [percentile_disc]
    gives: The first value at or past a fraction of the order.
    example: percentile_disc(0.25) WITHIN GROUP (ORDER BY points)
    result: '10'
  - names: [quantile_disc, quantile]
    gives: What `percentile_disc` gives, with the value as the first argument.
    example: quantile_disc(points, 0.25)
    result: '10'
  - names: [approx_percentile_cont, approx_percentile, approx_quantile, percentile_approx]
    gives: An estimate of the value at a fraction of the order.
    example: approx_percentile_cont(id, 0.5)
    result: '3'
  - names: [approx_percentile_cont_with_weight]
    gives: An estimate of a percentile in which each row has a weight.
    example: approx_percentile_cont_with_weight(id, 1, 0.5)
    result: '3'
  - names: [var_samp, variance, var, var_sample]
    gives: The variance of a sample.
    example: var_samp(points)
    result: '300'
  - names: [var_pop, var_population]
    gives: The variance of a population.
    example: var_pop(points)
    result: '225'
  - names: [stddev_samp, stddev, std]
    gives: The standard deviation of a sample.
    example: stddev_samp(points)
    result: '17.32050808'
  - names: [stddev_pop]
    gives: The standard deviation of a population.
    example: stddev_pop(points)
    result: '15'
  - names: [covar_samp, covar]
    gives: The covariance of a sample.
    example: covar_samp(points, id)
    result: '28.33333333'
  - names: [covar_pop]
    gives: The covariance of a population.
    example: covar_pop(points, id)
    result: '21.25'
  - names: [corr]
    gives: Pearson's correlation.
    example: corr(points, id)
    result: '0.9578414887'
  - names: [regr_slope]
    gives: The slope of the least-squares line of y, which comes first, on x.
    example: regr_slope(points, id)
    result: '9.714285714'
  - names: [regr_intercept]
    gives: That line's value where x is zero.
    example: regr_intercept(points, id)
    result: '-1.714285714'
  - names: [regr_r2]
    gives: The share of y's variance that the line explains.
    example: regr_r2(points, id)
    result: '0.9174603175'
  - names: [regr_count]
    gives: The number of rows that have both y and x.
    example: regr_count(points, id)
    result: '4'
  - names: [regr_avgx]
    gives: The mean of x in those rows.
    example: regr_avgx(points, id)
    result: '2.75'
  - names: [regr_avgy]
    gives: The mean of y in those rows.
    example: regr_avgy(points, id)
    result: '25'
  - names: [regr_sxx]
    gives: The sum of x's squared deviations.
    example: regr_sxx(points, id)
    result: '8.75'
  - names: [regr_syy]
    gives: The sum of y's squared deviations.
    example: regr_syy(points, id)
    result: '900'
  - names: [regr_sxy]
    gives: The sum of the products of both deviations.
    example: regr_sxy(points, id)
    result: '85'
  - names: [grouping, grouping_id]
    gives: A bit for each key, which is set where the row is a total over that key.
    example: SELECT grouping(team) AS g FROM t GROUP BY ROLLUP (team) ORDER BY g
    result: 0; 0; 0; 1
  - names: [arg_max_null]
    gives: The value in the row with the greatest key, even if it is NULL.
    example: arg_max_null(points, id) FILTER (WHERE id < 5)
    result: 'NULL'
  - names: [arg_min_null]
    gives: The value in the row with the least key, even if it is NULL.
    example: arg_min_null(points, abs(id - 4))
    result: 'NULL'
  - names: [weighted_avg, wavg]
    gives: The mean of the values, each with a weight.
    example: weighted_avg(points, id)
    result: '32.72727273'
  - names: [sem]
    gives: The standard error of the mean.
    example: sem(points)
    result: '7.5'
  - names: [mad]
    gives: The median of the distances from the median.
    example: mad(points)
    result: '5'
  - names: [skewness]
    gives: The skewness of a sample.
    example: skewness(points)
    result: '1.539600718'
  - names: [kurtosis]
    gives: The excess kurtosis of a sample.
    example: kurtosis(points)
    result: '2.888888889'
  - names: [kurtosis_pop]
    gives: The excess kurtosis of a population.
    example: kurtosis_pop(points)
    result: '-0.8148148148'
  - names: [entropy]
    gives: The entropy of the values, in bits.
    example: entropy(points)
    result: '1.5'

Window functions:
  - names: [row_number]
    gives: The row's number in its partition.
    example: row_number() OVER (ORDER BY id DESC)
    result: 5; 4; 3; 2; 1
  - names: [rank]
    gives: The row's rank, with gaps after ties.
    example: rank() OVER (ORDER BY team)
    result: 1; 1; 3; 3; 5
  - names: [dense_rank]
    gives: The row's rank, without gaps.
    example: dense_rank() OVER (ORDER BY team)
    result: 1; 1; 2; 2; 3
  - names: [percent_rank]
    gives: The share of the other rows that rank before this one.
    example: percent_rank() OVER (ORDER BY team)
    result: 0; 0; 0.5; 0.5; 1
  - names: [cume_dist]
    gives: The share of rows that rank before or with this one.
    example: cume_dist() OVER (ORDER BY team)
    result: 0.4; 0.4; 0.8; 0.8; 1
  - names: [ntile]
    gives: Which of n nearly equal groups holds the row.
    example: ntile(2) OVER (ORDER BY id)
    result: 1; 1; 1; 2; 2
  - names: [lag]
    gives: The value in an earlier row.
    example: lag(points) OVER (ORDER BY id)
    result: NULL; 10; 20; 20; NULL
  - names: [lead]
    gives: The value in a later row.
    example: lead(points) OVER (ORDER BY id)
    result: 20; 20; NULL; 50; NULL
  - names: [first_value, first]
    gives: The value in the frame's first row.
    example: first_value(points) OVER (PARTITION BY team ORDER BY id)
    result: 10; 10; 20; 20; 50
  - names: [last_value, last]
    gives: The value in the frame's last row.
    example: last_value(points) OVER (ORDER BY id)
    result: 10; 20; 20; NULL; 50
  - names: [nth_value]
    gives: The value in the frame's nth row.
    example: nth_value(points, 2) OVER (ORDER BY id)
    result: NULL; 20; 20; 20; 20

The session and its files:
  - names: [version]
    gives: The version of DataFusion.
    example: version() LIKE '%DataFusion%'
    result: 'true'
  - names: [node_name]
    gives: The name of the node that evaluates the call.
    example: node_name() IS NOT NULL
    result: 'true'
  - names: [setting]
    gives: The value of one of the session's settings.
    example: setting('datafusion.catalog.information_schema')
    result: 'true'
  - names: [request_header]
    gives: The value of a passthrough header, or NULL.
    example: request_header('x-absent')
    result: 'NULL'
  - names: [input_file_name]
    gives: The path of the file that the row comes from.
    example: SELECT input_file_name() LIKE '%.parquet' FROM t LIMIT 1
    result: 'true'
  - names: [file_row_index]
    gives: The row's position in its file, counted from 0.
    example: SELECT file_row_index() AS n FROM t ORDER BY n
    result: 0; 0; 1; 1; 2

Extensions:
  - names: [abs]
    extension: spark
    gives: The smallest integer stays as it is instead of overflowing.
    example: abs(CAST(-128 AS TINYINT))
    result: '-128'
  - names: [ceil, ceiling]
    extension: spark
    gives: A floating-point number is rounded up to an integer type.
    example: typeof(ceil(CAST(1.5 AS DOUBLE)))
    result: bigint
  - names: [floor]
    extension: spark
    gives: A floating-point number is rounded down to an integer type.
    example: typeof(floor(CAST(1.5 AS DOUBLE)))
    result: bigint
  - names: [mod]
    extension: spark
    gives: A divisor of zero gives NULL.
    example: mod(7, 0)
    result: 'NULL'
  - names: [factorial]
    extension: spark
    gives: A number outside 0 to 20 gives NULL.
    example: factorial(CAST(21 AS INT))
    result: 'NULL'
  - names: [log]
    extension: spark
    gives: With one argument, the logarithm is the natural one.
    example: log(100)
    result: '4.605170186'
  - names: [typeof]
    extension: spark
    gives: Types have Spark's names.
    example: typeof('a')
    result: string
  - names: [ascii]
    extension: spark
    gives: A number is read as text.
    example: ascii(2)
    result: '50'
  - names: [length, len, char_length, character_length]
    extension: spark
    gives: Bytes are counted too.
    example: length(from_hex('c3a9'))
    result: '2'
  - names: [concat]
    extension: spark
    gives: A NULL argument makes the result NULL.
    example: concat('a', NULL)
    result: 'NULL'
  - names: [concat_ws]
    extension: spark
    gives: Lists and text can be mixed.
    example: concat_ws('-', ['a', 'b'], 'c')
    result: a-b-c
  - names: [substr, substring]
    extension: spark
    gives: A negative position counts from the end.
    example: substr('hello', -3, 2)
    result: ll
  - names: [split]
    extension: spark
    gives: The separator is a regular expression.
    example: split('a1b22c', '[0-9]+')
    result: '[a, b, c]'
  - names: [regexp_extract]
    extension: spark
    gives: The first group is the default.
    example: regexp_extract('a12', '([a-z])[0-9]+')
    result: a
  - names: [regexp_extract_all]
    extension: spark
    gives: The first group is the default.
    example: regexp_extract_all('a1b22', '([a-z])[0-9]+')
    result: '[a, b]'
  - names: [regexp_replace]
    extension: spark
    gives: Every match is replaced.
    example: regexp_replace('a1b2', '[0-9]', '#')
    result: a#b#
  - names: [dayofweek]
    extension: spark
    gives: The days run from 1 on Sunday to 7 on Saturday.
    example: dayofweek(DATE '2024-03-03')
    result: '1'
  - names: [weekday]
    extension: spark
    gives: The days run from 0 on Monday to 6 on Sunday.
    example: weekday(DATE '2024-03-03')
    result: '6'
  - names: [avg]
    extension: spark
    gives: The mean of decimals is a double.
    example: SELECT typeof(avg(CAST(1.5 AS DECIMAL(3, 1))))
    result: double
  - names: [dayname]
    extension: spark
    gives: The name has three letters.
    example: dayname(DATE '2024-02-29')
    result: Thu
  - names: [monthname]
    extension: spark
    gives: The name has three letters.
    example: monthname(DATE '2024-02-29')
    result: Feb
  - names: [date_part, datepart]
    extension: spark
    gives: The field `dow` runs from 1 on Sunday.
    example: date_part('dow', DATE '2024-03-03')
    result: '1'
  - names: [date_trunc]
    extension: spark
    gives: Spark's names for units are understood.
    example: date_trunc('MM', TIMESTAMP '2024-02-29 13:45:30')
    result: '2024-02-01 00:00:00'
  - names: [date_diff, datediff]
    extension: spark
    gives: With a unit first, whole units are counted.
    example: date_diff(MONTH, DATE '2024-01-31', DATE '2024-02-01')
    result: '0'
  - names: [to_date]
    extension: spark
    gives: A pattern is read as Java's letters before PostgreSQL's.
    example: to_date('2024-060', 'yyyy-DDD')
    result: '2024-02-29'
  - names: [to_timestamp]
    extension: spark
    gives: A pattern is read as Java's letters before PostgreSQL's.
    example: to_timestamp('2024-02-29 13:45', 'yyyy-MM-dd HH:mm')
    result: '2024-02-29 13:45:00'
  - names: [size]
    extension: spark
    gives: A NULL list has the size -1.
    example: size(CAST(NULL AS INT[]))
    result: '-1'
  - names: [array_contains]
    extension: spark
    gives: A list that lacks the item and has a NULL gives NULL.
    example: array_contains([1, NULL], 2)
    result: 'NULL'
  - names: [array_remove]
    extension: spark
    gives: Every occurrence is removed.
    example: array_remove([1, 2, 1], 1)
    result: '[2]'
  - names: [element_at]
    extension: spark
    gives: A map gives the value itself.
    example: 'element_at(MAP {''a'': 1}, ''a'')'
    result: '1'
  - names: [max_by]
    extension: spark
    gives: The value may be NULL.
    example: SELECT max_by(points, id) FROM t WHERE id <= 4
    result: 'NULL'
  - names: [min_by]
    extension: spark
    gives: The value may be NULL.
    example: SELECT min_by(points, id) FROM t WHERE id >= 4
    result: 'NULL'
  - names: [listagg]
    extension: spark
    gives: There is no separator unless one is given.
    example: SELECT listagg(team) WITHIN GROUP (ORDER BY id) FROM t
    result: aabbc
  - names: [try_sum]
    extension: spark
    gives: This aggregate gives the sum, or NULL if it overflows.
    example: SELECT try_sum(9223372036854775807 - id) FROM t
    result: 'NULL'
  - names: [greatest]
    extension: trino
    gives: A NULL argument makes the result NULL.
    example: greatest(1, NULL)
    result: 'NULL'
  - names: [least]
    extension: trino
    gives: A NULL argument makes the result NULL.
    example: least(1, NULL)
    result: 'NULL'
  - names: [typeof]
    extension: trino
    gives: The name is in lower case.
    example: typeof(true)
    result: boolean
  - names: [concat]
    extension: trino
    gives: A NULL argument makes the result NULL.
    example: concat('a', NULL)
    result: 'NULL'
  - names: [substr, substring]
    extension: trino
    gives: A negative position counts from the end.
    example: substr('hello', -3, 2)
    result: ll
  - names: [md5]
    extension: trino
    gives: The hash of bytes is bytes.
    example: md5(to_utf8('abc'))
    result: '0x900150983cd24fb0d6963f7d28e17f72'
  - names: [split_part]
    extension: trino
    gives: A piece that is not there is NULL.
    example: split_part('a,b', ',', 3)
    result: 'NULL'
  - names: [regexp_extract]
    extension: trino
    gives: Text without a match gives NULL.
    example: regexp_extract('abc', '[0-9]')
    result: 'NULL'
  - names: [regexp_replace]
    extension: trino
    gives: Every match is replaced.
    example: regexp_replace('a1b2', '[0-9]', '#')
    result: a#b#
  - names: [date_diff]
    extension: trino
    gives: Whole units are counted.
    example: date_diff('month', DATE '2024-01-31', DATE '2024-02-01')
    result: '0'
  - names: [date_format]
    extension: trino
    gives: The `%` codes are MySQL's.
    example: date_format(TIMESTAMP '2024-02-29 13:45:30', '%M %e')
    result: February 29
  - names: [date_trunc]
    extension: trino
    gives: A date stays a date.
    example: date_trunc('month', DATE '2024-02-29')
    result: '2024-02-01'
  - names: [millisecond]
    extension: trino
    gives: The milliseconds are those since the second began.
    example: millisecond(TIMESTAMP '2024-02-29 13:45:30.25')
    result: '250'
  - names: [to_unixtime]
    extension: trino
    gives: The seconds keep their fraction.
    example: to_unixtime(TIMESTAMP '1970-01-01 00:01:00.5')
    result: '60.5'
  - names: [json_extract]
    extension: trino
    gives: Text that is not JSON gives NULL.
    example: json_extract('{a', '$.a')
    result: 'NULL'
  - names: [element_at]
    extension: trino
    gives: A map gives the value itself.
    example: 'element_at(MAP {''a'': 1}, ''a'')'
    result: '1'
  - names: [array_remove]
    extension: trino
    gives: Every occurrence is removed.
    example: array_remove([1, 2, 1], 1)
    result: '[2]'
  - names: [array_sort]
    extension: trino
    gives: NULLs come last.
    example: array_sort([2, NULL, 1])
    result: '[1, 2, NULL]'
  - names: [array_position]
    extension: trino
    gives: An item that is not there has the position 0.
    example: array_position([7, 8], 9)
    result: '0'
  - names: [max_by]
    extension: trino
    gives: The value may be NULL.
    example: SELECT max_by(points, id) FROM t WHERE id <= 4
    result: 'NULL'
  - names: [min_by]
    extension: trino
    gives: The value may be NULL.
    example: SELECT min_by(points, id) FROM t WHERE id >= 4
    result: 'NULL'
  - names: [listagg]
    extension: trino
    gives: There is no separator unless one is given.
    example: SELECT listagg(team) WITHIN GROUP (ORDER BY id) FROM t
    result: aabbc
  - names: [json_get]
    extension: json
    gives: The value under some keys or positions, as a union that can be cast.
    example: CAST(json_get('{"a":[7,8]}', 'a', 1) AS BIGINT)
    result: '8'
  - names: [json_get_str]
    extension: json
    gives: The string under some keys, or NULL for another kind of value.
    example: json_get_str('{"a":"x"}', 'a')
    result: x
  - names: [json_get_int]
    extension: json
    gives: The integer under some keys.
    example: json_get_int('{"a":7}', 'a')
    result: '7'
  - names: [json_get_float]
    extension: json
    gives: The number under some keys.
    example: json_get_float('{"a":1.5}', 'a')
    result: '1.5'
  - names: [json_get_bool]
    extension: json
    gives: The boolean under some keys.
    example: json_get_bool('{"a":true}', 'a')
    result: 'true'
  - names: [json_get_json]
    extension: json
    gives: The JSON under some keys.
    example: json_get_json('{"a":[7,8]}', 'a')
    result: '[7,8]'
  - names: [json_get_array]
    extension: json
    gives: The array under some keys, as a list of JSON.
    example: json_get_array('{"a":[7,8]}', 'a')
    result: '[7, 8]'
  - names: [json_as_text]
    extension: json
    gives: Any value under some keys, as text.
    example: json_as_text('{"a":7}', 'a')
    result: '7'
  - names: [json_contains]
    extension: json
    gives: Whether there is a value under some keys.
    example: json_contains('{"a":7}', 'b')
    result: 'false'
  - names: [json_length, json_len]
    extension: json
    gives: The size of the array or object under some keys.
    example: json_length('{"a":[7,8]}', 'a')
    result: '2'
  - names: [json_object_keys, json_keys]
    extension: json
    gives: The keys of the object under some keys.
    example: json_object_keys('{"a":{"b":1}}', 'a')
    result: '[b]'
  - names: [json_from_scalar, scalar_to_json]
    extension: json
    gives: The value as the union that `json_get` gives.
    example: json_union_to_text(json_from_scalar(7))
    result: '7'
  - names: [json_union_to_text]
    extension: json
    gives: Such a union as JSON text.
    example: json_union_to_text(json_get('{"a":"x"}', 'a'))
    result: '"x"'
  - names: [union_tag]
    extension: json
    gives: The name of the member that an Arrow union holds; a union column needs no extension.
    example: union_tag(json_get('[7]', 0))
    result: int
  - names: [union_extract]
    extension: json
    gives: One member of an Arrow union, or NULL; a union column needs no extension.
    example: union_extract(json_get('[7]', 0), 'int')
    result: '7'
  - names: [skewness]
    extension: spark
    gives: The skewness of a population.
    example: SELECT skewness(points) FROM t
    result: '0.8888888889'
  - names: [kurtosis]
    extension: spark
    gives: The excess kurtosis of a population.
    example: SELECT kurtosis(points) FROM t
    result: '-0.8148148148'
  - names: [skewness]
    extension: trino
    gives: The skewness of a population.
    example: SELECT skewness(points) FROM t
    result: '0.8888888889'
