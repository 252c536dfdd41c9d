"""What a text reports and how it sounds, by its words alone. This needs no labels and no download."""

import re
from typing import NamedTuple

from arterial.text.words import spelled_out


def _any_of(english: str, chinese: str) -> re.Pattern[str]:
    """English patterns are parted by commas, and match whole words."""
    words = "|".join(pattern.strip() for pattern in english.split(","))
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])|{'|'.join(chinese.split())}")


# The first that fits is the kind, so causes come before what they cause.
_KINDS = {
    "crash": _any_of(
        "crash(es|ed)?, collisions?, collided, accidents?, wrecks?, pile ?up, overturned, rollover, jack ?knifed, mva,"
        "hit and run, rear ended, (pedestrian|cyclist) (struck|hit)",
        "事故 车祸 追尾 相撞 碰撞 撞车 撞上 剐蹭 刮蹭 刮擦 侧翻 翻车",
    ),
    "breakdown": _any_of(
        r"(disabled|stalled|broken down) \w+, break ?downs?, broke down, stall, flat t[iy]re",
        "故障车 车辆故障 抛锚 坏车 爆胎",
    ),
    "hazard": _any_of(
        r"debris, objects? on, abandoned vehicle, obstruction, spill\w*, (vehicle|car|truck|lorry|bus|brush) "
        r"(on )?fire, fallen tree, downed \w+,"
        r"(tree|wires?) down, sinkhole, potholes?, landslide, (signals?|lights?) (out|failure|fault), animals? on",
        "遗撒 抛洒 障碍物 自燃 起火 塌方 塌陷 落石 滑坡 信号灯故障",
    ),
    "roadworks": _any_of(
        "road ?works?, constr(uction)?, resurfacing, paving, maintenance, repairs?, work zone, (utility|bridge) work",
        "施工 养护 维修 修路 抢修",
    ),
    "weather": _any_of(
        r"icy, ice(?! (cream|rink|hockey|skat\w+|tea)), snow\w*, flood\w*, fog(gy)?, slippery, standing "
        r"water, high winds?",
        "结冰 积雪 积水 大雾 团雾 暴雨 湿滑",
    ),
    "event": _any_of("parade, marathon, protest, demonstration, special event, procession", "马拉松 游行 大型活动"),
    "closure": _any_of(
        "closed, to close, closures?, blocked, blocking, shut, diversions?, detours?, police activity, incident",
        "封闭 封路 关闭 管制 禁行 绕行 中断 占用",
    ),
    "congestion": _any_of(
        "congest(ion|ed), jam(s|med)?, gridlock, queue(s|ing)?, queuing, tailbacks?, standstill, delays?, backed up,"
        "backups?, (slow|heavy|stopped|stop and go) traffic, traffic is (slow|heavy|stopped), bumper to bumper",
        "拥堵 堵车 堵死 塞车 缓慢 缓行 排队 车多",
    ),
}
KINDS = tuple(_KINDS)
_OF_ROADS = _any_of(
    r"roads?, road ?works?, roadway, streets?, avenue, boulevard, (high|free|express|park|motor|carriage)way, turnpike,"
    r"route, interstate, lanes?, ramp, exit, shoulder, junction, intersection, bridge, tunnel, traffic, "
    r"vehicles?, cars?,"
    r"trucks?, lorry, (north|south|east|west)bound, (i|us|sr) \d+, [am]\d{1,4}",
    "路 街 桥 车 高速 隧道 大道 交通 环 方向",
)
_OVER = _any_of(
    "cleared, all clear, now clear, re ?opened, (now|back) open, back to normal, has ended",
    "恢复(正常|通行|畅通) 处理完毕 已清理 已撤离 已解除 已结束",
)
# These look back from a word, within its clause.
_DENIED = re.compile(
    r"((?<![a-z])(no|not|never|without|\w+n't)( \w+)?( (or|nor))? |(没有?|未|不|无)(发生|再|太|很|是|怎么)?拥?)$"
)
_NOT_YET = re.compile(
    r"(?<![a-z])(not|\w+n't|will|be|being|until|once|when|before|expected)( \w+){0,2} $|(预计|将|待|尚未)[^,]*$"
)
_GOOD = _any_of(
    r"good, great, lovely, love, nice, smooth(ly)?, clear(ed)?, thanks?, happy, easy, quick, safe, excellent, best,"
    r"improved, re ?opened, on time, flowing, awesome, glad, better, pleasant, beautiful",
    "畅通 顺畅 通畅 恢复 感谢 谢谢 点赞 方便 满意 开心 不错 很好 真好 准时 喜欢",
)
_BAD = _any_of(
    r"bad, awful, terrible, horrible, worst, worse, hate, angry, stuck, late, slow, nightmare, chaos, mess, ugh,"
    r"dangerous, fatal, killed, injur\w+, crash\w*, accidents?, delay\w*, jam\w*, blocked, closed, frustrat\w+, "
    r"annoy\w+, sucks",
    "堵 事故 追尾 糟糕 崩溃 烦 危险 受伤 死亡 迟到 缓慢 太慢 投诉 生气 无语 讨厌 延误",
)


class Reading(NamedTuple):
    kind: str | None
    is_over: bool
    sentiment: float


def read(text: str, *, names_a_road: bool = False) -> Reading:
    """Computers crash too, so a word for an incident counts only beside one for a road."""
    clauses = re.split(r"[,;!?]|[.\u3002](?!\d)", text)
    words = " , ".join(" ".join(spelled_out(clause)) for clause in clauses)  # a denial ends with its clause

    def signs(pattern: re.Pattern[str], denial: re.Pattern[str] = _DENIED) -> list[int]:
        starts = (found.start() for found in pattern.finditer(words))
        return [-1 if denial.search(words, max(start - 40, 0), start) else 1 for start in starts]

    is_of_roads = names_a_road or _OF_ROADS.search(words)
    kind = next((kind for kind, pattern in _KINDS.items() if 1 in signs(pattern)), None) if is_of_roads else None
    votes = signs(_GOOD) + [-sign for sign in signs(_BAD)]
    return Reading(kind, set(signs(_OVER, _NOT_YET)) == {1} and -1 not in signs(_OVER), sum(votes) / (len(votes) + 1))
