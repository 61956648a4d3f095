"""Operations on pixels and masks."""
