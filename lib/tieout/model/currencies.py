"""The signs and codes that stand beside an amount."""

import re
import unicodedata
from functools import cache

# A sign that is not listed stands only for itself.
_CODES = {
    "€": "EUR", "US$": "USD", "R$": "BRL", "C$": "CAD NIO", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD",
    "HK$": "HKD", "S$": "SGD", "MX$": "MXN", "NT$": "TWD", "£": "GBP EGP GIP", "¥": "JPY CNY", "₹": "INR", "₩": "KRW",
    "₽": "RUB", "₺": "TRY", "₪": "ILS", "₫": "VND", "₴": "UAH", "₦": "NGN", "₱": "PHP", "฿": "THB", "zł": "PLN",
    "Kč": "CZK", "Ft": "HUF", "lei": "RON", "Fr": "CHF", "Fr.": "CHF", "SFr.": "CHF", "R": "ZAR", "RM": "MYR",
    "руб.": "RUB", "грн": "UAH", "лв.": "BGN", "円": "JPY", "元": "CNY TWD",
    "Rp": "IDR", "kr": "SEK NOK DKK ISK", "kr.": "SEK NOK DKK ISK", "Rs": "INR PKR LKR NPR", "Rs.": "INR PKR LKR NPR",
    "$": "USD CAD AUD NZD HKD SGD TWD MXN ARS CLP COP UYU DOP BRL BSD BBD BZD BMD FJD JMD KYD NAD TTD XCD CUP",
}  # fmt: skip
# The decimals of each minor unit that ISO 4217 does not make a hundredth. CLDR's are those of cash, and differ.
MINOR_UNITS = {0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"}
MINOR_UNITS |= {3: "BHD IQD JOD KWD LYD OMR TND", 4: "CLF UYW"}


@cache
def codes_of(sign: str) -> frozenset[str]:
    """The currencies that the text can stand for; none if it is no sign or code."""
    sign = unicodedata.normalize("NFKC", sign)
    if sign in _CODES:
        return frozenset(_CODES[sign].split())
    if re.fullmatch("[A-Z]{3}", sign):
        from babel.numbers import is_currency

        return frozenset({sign} if is_currency(sign) else ())
    return frozenset({sign} if len(sign) == 1 and unicodedata.category(sign) == "Sc" else ())


def may_be_one(signs: list[str]) -> bool:
    """Whether all the signs can stand for one currency, as € and EUR can."""
    return len(signs) < 2 or bool(frozenset.intersection(*map(codes_of, signs)))
