"""Mandarin. The words are in simplified characters, and the cues in both kinds."""

import re

from speechqueue.jobs.text.locales.tables.table import LocaleTable, Speller

_YEAR = r"<(?:1\d|2[01])\d\d>(?: ?[-–—~～至到/] ?\d{2,4})?"
_MEASURE = (
    r"(?:[个個只隻本位人名次天周週件条條张張辆輛台家种種岁歲倍斤米吨噸点點块塊元杯瓶份套双雙"
    r"场場部篇项項头頭支把座间間秒千万萬亿億]|年(?![级級])|小[时時]|分[钟鐘]|公[里斤]|[美欧歐]元)"
)


def _respell(spell: Speller, value: int, ruleset: str) -> str:
    """Restore the zeros CLDR drops after 亿, and avoid its 兆, a million on the mainland."""
    if value < 10**8:
        return spell(value, ruleset)
    high, rest = divmod(value, 10**8)
    low = re.sub("^十", "一十", spell(rest, "cardinal")) if rest else ""
    return f"{spell(high, ruleset)}亿{'零' if 0 < rest < 10**7 else ''}{low}"


TABLE = LocaleTable(
    cardinals={
        r"[有约約近达達]<[12]\d00>年|<[12][05]00>年[了前来來]": "{cardinal}",
        rf"{_YEAR} ?[年届屆级級款](?!的?[历歷]史)": "{digits}",
        r"<1[3-9]\d{9}>(?![元人个個])|<[5-9]0>[后後]|<\d{3,4}>(?:室|号?房间|號?房間)": "{digits}",
        rf"(?<![第\d./])<2(?:000+)?> ?{_MEASURE}": "{cardinal-alternate2}",
    },
    default_form="{cardinal}",
    ordinal_form="第{cardinal}",
    fraction="{denominator}分之{numerator}",
    numerator="{cardinal}",
    denominator="{cardinal}",
    mixed_number="{}又{}",
    power="的{}次方",
    signs={
        "-": "负",
        "−": "减",
        "–": "到",
        "per": "每",
        ".": "点",
        ":": "比",
        "/": "斜杠",
        "+": "加",
        "±": "正负",
        "×": "乘",
        "^": "乘方",
        "÷": "除以",
        "=": "等于",
        "≠": "不等于",
        "≈": "约等于",
        "~": "约",
        "<": "小于",
        ">": "大于",
        "≤": "小于等于",
        "≥": "大于等于",
        "√": "根号",
        "∞": "无穷大",
        "&": "和",
        "§": "章节",
        "№": "编号",
        "#": "井号",
        "*": "星号",
        "@": "艾特",
    },
    code_cues=(
        r"(?:电话|電話|手机|手機|热线|熱線|传真|傳真|拨打|撥打|致电|[号號密证證][码碼]|邮编|郵編|QQ"
        r"|[编編账帳卡单單尾工学學间間机][号號])[是为為]?"
    ),
    currencies={"¥|元|RMB": "元", "美元": "美元", "NT$": "新台币", "HK$": "港元", "₽": "卢布"},
    units={"%": "百分之{}", "‰": "千分之{}", "km/h": "公里每小时"},
    scales={
        "k|K|千": "千",
        "M|百万|百萬": "百万",
        "千万|千萬": "千万",
        "万|萬": "万",
        "亿|億": "亿",
        "多": "多",
        "多万|多萬": "多万",
        "万亿|萬億": "万亿",
    },
    clock=("{h}点", "{h}点{m:02}分"),
    clock_word="[分点點]",
    ratio=r"(?:比分|比例尺?|比率|以)[是为為：]?<|>[战戰获獲击擊领領]|(?<![午晨])<1:\d0>",
    phrases={
        r"(?<=\d[年月日号號点點时時分])[-–—~～](?=\d{1,4}[年月日号號点點时時:：])": "到",
        r"(?<![\d℃度C])[-−－](?=[\d.]{1,6} ?(?:℃|°C|度))": "零下",
        r"(?<=[年月])0(?=[1-9][月日号號])": "",
        "[*＊](?=[号號键鍵])": "星",
        "[#＃](?=[号號键鍵])": "井",
    },
    corrections={", ": "，"},
    respell=_respell,
)
